// A uniform view of calls, branches and loops, whichever op represents them.
#pragma once

#include "Dialect/TF/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::tf {

/// Whether `op` is a func.call, or one of TensorFlow's two call ops.
bool isCall(Operation *op);
/// Whether `op` runs functions that it names: a call, If, Case or While.
bool isFunctional(Operation *op);
bool isLoop(Operation *op);

/// Returns the functions that a functional op runs. For a loop, they are the
/// condition and then the body.
SmallVector<FlatSymbolRefAttr> calleesOf(Operation *op);
void setCallees(Operation *op, ArrayRef<FlatSymbolRefAttr> callees);
/// Returns the operands that a functional op passes to each of its functions.
OperandRange inputsOf(Operation *op);

/// Checks that the functions of a functional op exist and fit it.
LogicalResult verifyCallees(Operation *op, SymbolTableCollection &symbols);

/// Returns the values that the single block of `region` yields or returns.
inline OperandRange yieldedBy(Region &region) {
  return region.front().back().getOperands();
}

} // namespace statelift::tf
