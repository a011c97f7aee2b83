// The older form of HLO's control flow, in the mhlo dialect, whose regions take
// and give one tuple.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// Emits the tuple form of a strict op, and gives the values that stand for its
/// results. If the op ran functions, its branches share the tuple of its
/// `inputs`. Otherwise each takes a tuple of what it captures.
SmallVector<Value>
convertToTuples(Operation *op, const std::optional<SmallVector<Value>> &inputs);

} // namespace statelift
