// Deciding which reads and assignments can fold into each execute op.
#pragma once

#include "Analysis/Effects.h"
#include "Dialect/TF/Ops.h"

namespace statelift {

struct MergedVariable {
  /// Null, with no `operand`, if the variable is only written.
  tf::ReadVariableOp read;
  unsigned operand = 0;
  /// Null, with no `result`, if the variable is only read.
  tf::AssignVariableOp assign;
  unsigned result = 0;
};

struct Merge {
  Operation *execute;
  /// The execute op, or the launch or parallel_execute around it, that stands
  /// in the block with the reads and assignments.
  Operation *anchor;
  SmallVector<MergedVariable> variables;
};

/// Null if `execute` is in no place where it can be merged.
Operation *anchorOf(Operation *execute);
/// The result of the enclosing op that a device op's terminator makes of `use`.
Value resultFor(OpOperand &use);

/// Sets the variables of `merges`, whose anchors are in `block`, in its order.
void planMerges(Block &block, MutableArrayRef<Merge> merges,
                const EffectAnalysis &effects);

} // namespace statelift
