// Decides which reads and assignments can fold into each execute op.
#pragma once

#include "Analysis/Effects.h"
#include "Dialect/TF/Ops.h"

namespace statelift {

struct MergedVariable {
  /// The read that feeds `operand`. It is null if the variable is only written.
  tf::ReadVariableOp read;
  unsigned operand = 0;
  /// The assignment that stores `result`. It is null if the variable is only
  /// read.
  tf::AssignVariableOp assign;
  unsigned result = 0;
};

struct Merge {
  Operation *execute;
  /// The op that is in the same block as the reads and assignments: the execute
  /// op itself, or the launch or parallel_execute around it.
  Operation *anchor;
  SmallVector<MergedVariable> variables;
};

/// Returns the anchor of `execute`, or null if it is nested in a way that rules
/// out merging.
Operation *anchorOf(Operation *execute);
/// Given an operand of a device op's terminator, returns the result of that
/// device op which it becomes.
Value resultFor(OpOperand &use);

/// Sets the `variables` of each of `merges`. Their anchors must be in `block`,
/// in the order given.
void planMerges(Block &block, MutableArrayRef<Merge> merges,
                const EffectAnalysis &effects);

} // namespace statelift
