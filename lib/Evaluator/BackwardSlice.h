#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// What one StableHLO value depends on. Of a branch or a loop, it takes only
/// the results that are needed. The function may still be under construction.
struct Slice {
  explicit Slice(Value value);

  DenseSet<Operation *> ops;
  /// The ops that are in no other op of the slice, in an order that they can
  /// run in.
  std::vector<Operation *> outerOps;
  /// The arguments, of the function or of loops around the value, that it
  /// needs.
  SmallVector<BlockArgument> inputs;
};

} // namespace statelift
