#pragma once

#include "Engine/Codegen/Routine.h"

namespace statelift::engine {

/// Returns the code of each routine, from the process's cache or else the
/// disk's. What neither has is compiled, on up to `threads` threads. It is
/// thread-safe.
std::vector<exec::LoadedRoutine> loadRoutines(ArrayRef<Routine> routines,
                                              int threads);

/// Returns how many routines the process has not found in its own cache.
int64_t numRoutinesMissed();

} // namespace statelift::engine
