// The values that flags give to a signature's inputs.
#pragma once

#include "statelift/Model.h"

namespace statelift {

/// `value` is the path of a .npy file, or a tensor as text. For an input of
/// strings, text that has no quotes or brackets is one string.
Tensor parseValue(const std::string &input, const std::string &value,
                  bool wantsStrings = false);

/// Returns the inputs in the .npz `file`, if one is named, and those in
/// `values`, which take precedence. There, "@path" stands for a file's bytes.
NamedTensors gatherInputs(const Signature &signature, const std::string &file,
                          const std::map<std::string, std::string> &values);

} // namespace statelift
