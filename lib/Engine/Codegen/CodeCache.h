#pragma once

#include "Engine/Codegen/NativeCode.h"
#include "Engine/Codegen/Routine.h"

namespace statelift::engine {

struct LoadedRoutine {
  EntryPoint entry = nullptr;
  std::shared_ptr<const NativeCode> owner;
};

/// The code of each routine: from the process's cache, or else from the disk's,
/// or else compiled, on up to `threads` threads. Calls may overlap.
std::vector<LoadedRoutine> loadRoutines(ArrayRef<Routine> routines,
                                        int threads);

/// How many routines the process has not found in its own cache.
int64_t numRoutinesMissed();

} // namespace statelift::engine
