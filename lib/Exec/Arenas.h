#pragma once

#include "Base/Pool.h"
#include "statelift/Tensor.h"

namespace statelift::exec {

/// The memory for one call's intermediate values.
class Arena {
public:
  /// Returns at least `bytes` of memory, whose old contents may be lost. Throws
  /// Error if that much cannot be had.
  std::byte *reserve(int64_t bytes);

private:
  Tensor memory;
};

/// Executables share their arenas, so that those grow with the calls that run
/// at once, and not with the shapes that have been compiled for.
using Arenas = Pool<Arena>;

} // namespace statelift::exec
