#pragma once

#include "statelift/Tensor.h"

#include <mutex>

namespace statelift::exec {

/// A pool of arenas, the memory in which a call keeps its intermediate values.
/// Executables share the pool, so that it grows with the number of calls that
/// run at once, and not with the number of shapes. It is thread-safe.
class Arenas {
public:
  /// Returns an arena of at least `bytes`. Throws Error for lack of memory.
  Tensor take(int64_t bytes);
  void giveBack(Tensor arena) noexcept;

private:
  std::mutex mutex;
  /// Its capacity covers the taken arenas too, so `giveBack` never allocates.
  std::vector<Tensor> idle;
  size_t numTaken = 0;
};

} // namespace statelift::exec
