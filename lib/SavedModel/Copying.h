// Writing a SavedModel as a copy of another, with new values in its checkpoint.
// Every function throws Error.
#pragma once

#include "SavedModel/SavedModel.h"

namespace statelift {

/// Throws now what `writeCopy` would throw later, short of a full disk.
void checkCopy(const SavedModel &model, const std::filesystem::path &folder);

/// `changes` are by the keys of the checkpoint.
void writeCopy(const SavedModel &model, const std::filesystem::path &folder,
               const NamedTensors &changes);

} // namespace statelift
