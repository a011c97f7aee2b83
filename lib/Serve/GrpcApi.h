// The gRPC API, apart from how gRPC carries it. Every function throws Error.
#pragma once

#include "Serve/Service.h"

namespace statelift::serve {

/// `path` is as in "/tensorflow.serving.PredictionService/Predict".
Method grpcMethodOf(std::string_view path);

/// Takes and returns a serialized message.
std::string answerGrpc(Service &service, Method method, Service::Turn &turn,
                       const std::string &request);

} // namespace statelift::serve
