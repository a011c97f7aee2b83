#pragma once

#include "statelift/Tensor.h"

#include <mutex>

namespace statelift::engine {

/// The memory for calls' intermediate values. Executables share it, so that it
/// grows with the calls that run at once, and not with the shapes that have
/// been compiled for. Threads may use it at once.
class Arenas {
public:
  /// At least that many bytes. Throws Error for lack of memory.
  Tensor take(int64_t bytes);
  void giveBack(Tensor arena) noexcept;

private:
  std::mutex mutex;
  /// It has room for those that are taken too.
  std::vector<Tensor> idle;
  size_t numTaken = 0;
};

} // namespace statelift::engine
