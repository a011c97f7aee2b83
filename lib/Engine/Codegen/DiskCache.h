// Object code on disk, in $STATELIFT_CACHE_DIR or else the user's cache folder.
// Any number of processes may share it. Nothing here fails: a folder that
// cannot be used, or a damaged entry, is only a miss.
#pragma once

#include "IR/Mlir.h"

namespace statelift::engine {

/// Returns what this build of the library wrote for `key` on the same kind of
/// processor, if anything.
std::optional<std::string> readFromDiskCache(StringRef key);

void writeToDiskCache(StringRef key, StringRef object);

} // namespace statelift::engine
