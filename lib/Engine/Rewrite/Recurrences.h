// A recurrence is a loop over a sequence of open length, as in a recurrent
// layer. On one sequence at a time its products have a vector on one side, and
// to read their matrices is most of its work.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

/// Has recurrences read fewer matrices in each iteration, and the rest in the
/// order of their memory. Their invariants must have been hoisted.
void rewriteRecurrences(func::FuncOp function);

/// Brings independent recurrences next to each other, such as the directions of
/// a bidirectional layer.
void pairRecurrences(func::FuncOp function);

/// Whether `loop` may run at the same time as the op just before it.
bool canRunBesidePrevious(hlo::WhileOp loop);

} // namespace statelift::engine
