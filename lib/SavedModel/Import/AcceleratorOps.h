#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Builders.h"

namespace statelift {

/// Whether the op called `op` only feeds or drives an accelerator.
bool isAcceleratorOp(StringRef op);

/// Replaces such an op by what it means on
/// the CPU, and returns the values that stand for its results. Any other op
/// stays as it is. `op` must be the last that `builder` made. Throws Error.
SmallVector<Value> replaceAcceleratorOp(OpBuilder &builder, Operation *op);

} // namespace statelift
