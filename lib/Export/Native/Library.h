// Writing the C library that docs/library.md describes.
#pragma once

#include "Driver/Module.h"
#include "statelift/Exports.h"

namespace statelift {

/// Does the work of Model::writeLibrary.
void writeLibrary(Module &module, State &state,
                  const std::filesystem::path &folder,
                  const LibraryOptions &options,
                  CancellationToken &cancellation);

} // namespace statelift
