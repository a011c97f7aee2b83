// The older form of HLO's control flow, in the mhlo dialect, whose regions take
// one tuple and return one.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// Emits the tuple form of an op that conformToHlo has returned, and returns
/// the values that replace its results. If the op originally named functions,
/// its branches share one tuple of its `inputs`. Otherwise each branch takes a
/// tuple of the values that it captures.
SmallVector<Value>
convertToTuples(Operation *op, const std::optional<SmallVector<Value>> &inputs);

} // namespace statelift
