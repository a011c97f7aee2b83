// Writing a SavedModel that has a state's variables and tables. Both functions
// throw Error.
#pragma once

#include "Driver/Module.h"

namespace statelift {

/// Checks ahead of time that the folder could be written. It cannot foresee a
/// full disk.
void checkSavedModelCopy(const Module &module,
                         const std::filesystem::path &folder);

void writeSavedModelCopy(Module &module, State &snapshot,
                         const std::filesystem::path &folder,
                         CancellationToken &cancellation);

} // namespace statelift
