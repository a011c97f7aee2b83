// What the API's methods do with a model, in the terms of their protobuf
// messages. Every function throws Error.
#pragma once

#include "Serve/Protocol/serving.pb.h"
#include "statelift/Model.h"

namespace statelift::serve {

/// Returns the signatures' names, or those of the saved functions if there are
/// none. A model that has signatures did not mean its functions to be public.
std::vector<std::string> servedNames(const Model &model);
/// An empty name stands for the default signature.
Signature &signatureOf(Model &model, std::string_view name);

// A few bytes of a request can stand for a large input. It is refused if it
// would take more than `maxBytes`.

void predict(Signature &signature, const serving::PredictRequest &request,
             uint64_t maxBytes, serving::PredictResponse &response);
void classify(Signature &signature, const serving::ExamplesRequest &request,
              uint64_t maxBytes, serving::ClassifyResponse &response);
void regress(Signature &signature, const serving::ExamplesRequest &request,
             uint64_t maxBytes, serving::RegressResponse &response);

serving::SignatureDefMap describeSignatures(Model &model);

} // namespace statelift::serve
