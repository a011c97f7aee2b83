// The pool of threads is libgomp's.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace statelift::engine {

/// Runs `work` on up to `threads` threads at once. Each is told its index, and
/// how many there are. It must not throw.
void onThreads(int threads,
               llvm::function_ref<void(int index, int count)> work);

/// Gives each thread a range of [0, size) that starts at a multiple of `grain`.
/// It is the same range each time, so that the thread finds it in its cache.
void shareOut(int64_t size, int64_t grain, int threads,
              llvm::function_ref<void(int64_t begin, int64_t end)> work);

} // namespace statelift::engine
