// Where the values of a lowered function come from.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// Returns the value that `value` is a broadcast of, or `value` itself.
Value stripBroadcasts(Value value);

/// Whether `op` returns its first operand with some elements replaced.
bool isPartialWrite(Operation *op);

/// Returns the uses that may pass their buffer on to `value`, through a partial
/// write, a reshape, a branch or a loop. There are none if `value` is computed
/// into a new buffer, or is an argument of the function.
SmallVector<OpOperand *> bufferSourcesOf(Value value);

} // namespace statelift
