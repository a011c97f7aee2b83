#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// The ops that one StableHLO value depends on. Within a branch or a loop, it
/// holds only what the needed results depend on. The function may still be
/// under construction.
struct BackwardSlice {
  explicit BackwardSlice(Value value);

  DenseSet<Operation *> ops;
  /// The ops of the slice that are not nested in another of its ops, in an
  /// order in which they can run.
  std::vector<Operation *> outerOps;
  /// The arguments that the value depends on, of the function or of the loops
  /// around the value.
  SmallVector<BlockArgument> inputs;
};

} // namespace statelift
