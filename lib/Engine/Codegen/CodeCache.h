#pragma once

#include "Engine/Codegen/Processor.h"
#include "Engine/Codegen/Routine.h"

namespace statelift::engine {

/// Returns the code of each routine, from the process's cache or else the
/// disk's. What neither has is compiled, on up to `threads` threads. It is
/// thread-safe.
std::vector<exec::LoadedRoutine> loadRoutines(ArrayRef<Routine> routines,
                                              int threads);

/// Compiles the routines to object files, with no cache. Each function is named
/// by `prefix` and its routine's index.
std::vector<std::string> compileRoutines(ArrayRef<Routine> routines,
                                         const Processor &processor,
                                         StringRef prefix, int threads);

/// Returns how many routines the process has not found in its own cache.
int64_t numRoutinesMissed();

} // namespace statelift::engine
