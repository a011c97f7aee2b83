// Writing a SavedModel as a copy of another, with new values in its checkpoint.
// Every function throws Error.
#pragma once

#include "SavedModel/SavedModel.h"

namespace statelift {

/// Throws any error that `writeCopy` would throw, except for a full disk.
void checkCopy(const SavedModel &model, const std::filesystem::path &folder);

/// `changes` holds the new values, by checkpoint key.
void writeCopy(const SavedModel &model, const std::filesystem::path &folder,
               const NamedTensors &changes);

} // namespace statelift
