// One view of calls, branches and loops, whichever op spells them.
#pragma once

#include "Dialect/TF/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::tf {

/// func.call, or one of TensorFlow's two calls.
bool isCall(Operation *op);
/// A call, If, Case or While: an op that runs functions.
bool isFunctional(Operation *op);
bool isLoop(Operation *op);

/// The functions that a functional op runs: for a loop, condition then body.
SmallVector<FlatSymbolRefAttr> calleesOf(Operation *op);
void setCallees(Operation *op, ArrayRef<FlatSymbolRefAttr> callees);
/// The operands that a functional op passes to each of its functions.
OperandRange inputsOf(Operation *op);

/// Checks that the functions of a functional op exist and fit it.
LogicalResult verifyCallees(Operation *op, SymbolTableCollection &symbols);

/// What the single block of `region` yields or returns.
inline OperandRange yieldedBy(Region &region) {
  return region.front().back().getOperands();
}

} // namespace statelift::tf
