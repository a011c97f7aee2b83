// The engine's pool of threads.
#pragma once

#include "Base/FunctionRef.h"

#include <cstdint>
#include <cstring>

namespace statelift::exec {

/// Returns how many of `threads` repay waking, for that many multiplications.
int threadsWorthUsing(double multiplications, int threads);

/// Sets something that tasks read, unless it has that value already. Any store
/// would take it out of the other threads' caches.
template <typename T>
void setForTasks(T &shared, const std::type_identity_t<T> &value) {
  static_assert(std::has_unique_object_representations_v<T>);
  if (std::memcmp(static_cast<const void *>(&shared),
                  static_cast<const void *>(&value), sizeof(T)) != 0)
    shared = value;
}

/// Runs `count` tasks on up to `threads` threads, or on the calling thread
/// alone while another call is using the pool. A given thread always starts
/// with the same range of tasks, so it finds their data in its cache. If tasks
/// throw, one of their exceptions is rethrown.
void parallelFor(int64_t count, int threads, FunctionRef<void(int64_t)> task);

/// Splits [0, size) into ranges that start at multiples of `grain`, and runs
/// `work` on them as `parallelFor` would.
void shareOut(int64_t size, int64_t grain, int threads,
              FunctionRef<void(int64_t begin, int64_t end)> work);

} // namespace statelift::exec
