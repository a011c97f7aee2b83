// The engine's pool of threads.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

namespace statelift::engine {

/// Runs `count` tasks on up to `threads` threads, or on the caller's alone
/// while another call has the pool. Each thread starts with the same range of
/// them each time, and so finds its data in its cache. If tasks throw, it
/// throws what one of them did.
void parallelFor(int64_t count, int threads,
                 llvm::function_ref<void(int64_t)> task);

/// The same, for ranges of [0, size) that start at multiples of `grain`.
void shareOut(int64_t size, int64_t grain, int threads,
              llvm::function_ref<void(int64_t begin, int64_t end)> work);

} // namespace statelift::engine
