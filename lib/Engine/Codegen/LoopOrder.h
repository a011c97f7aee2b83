#pragma once

#include "Engine/Plan/Kernel.h"

namespace statelift::engine {

/// How a kernel's loops are to be nested, and which runs in vector lanes.
struct LoopOrder {
  LoopOrder(const Kernel &kernel, int64_t vectorBytes);

  /// Outermost first.
  SmallVector<size_t> parallel;
  SmallVector<size_t> summed;
  /// The innermost of its kind, if there is one.
  std::optional<size_t> vectorLoop;
  /// May be several registers' worth, so that a sum does not wait on itself.
  int64_t lanes = 1;
  /// How many times the innermost body runs.
  int64_t trips = 1;
};

} // namespace statelift::engine
