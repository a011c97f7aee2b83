// A model's state as the bytes of a .safetensors state file. Both functions go
// through the system's temporary folder, and throw Error.
#pragma once

#include "statelift/Model.h"

namespace statelift::serve {

std::string exportState(const Model &model);
/// Takes all of the state, or none of it.
void importState(Model &model, std::string_view bytes);

} // namespace statelift::serve
