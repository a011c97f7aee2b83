// The REST API's methods, from a request's body to the answer's. Each may
// overwrite `body`, and throws Error.
#pragma once

#include "statelift/Model.h"

namespace statelift::serve {

std::string predictJson(Model &model, std::string &body);
/// `maxBytes` is as in Methods.h.
std::string classifyJson(Model &model, std::string &body, uint64_t maxBytes);
std::string regressJson(Model &model, std::string &body, uint64_t maxBytes);

} // namespace statelift::serve
