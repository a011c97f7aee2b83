// Writing the bundle that docs/bundle.md describes.
#pragma once

#include "Driver/Module.h"
#include "statelift/Exports.h"

namespace statelift {

/// Does the work of Model::writeBundle.
std::vector<std::string> writeBundle(Module &module, State &state,
                                     const std::filesystem::path &folder,
                                     const BundleOptions &options,
                                     CancellationToken &cancellation);

} // namespace statelift
