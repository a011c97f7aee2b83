// The values that flags give to a signature's inputs.
#pragma once

#include "statelift/Model.h"

namespace statelift {

/// `value` is the path of a .npy file, or a tensor as text. For an input of
/// strings, text that has no quotes or brackets is one string.
Tensor parseValue(const std::string &input, const std::string &value,
                  bool wantsStrings = false);

/// Those in the .npz `file`, unless that is empty, and over them `values`.
NamedTensors gatherInputs(const Signature &signature, const std::string &file,
                          const std::map<std::string, std::string> &values);

} // namespace statelift
