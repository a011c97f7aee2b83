#pragma once

#include "Dialect/Device/Ops.h"
#include "Text/Llvm.h"

namespace statelift {

/// Finds what differs among the replicas of a tf_device.replicate. All else is
/// uniform, and needs computing only once. A handle counts as divergent if its
/// variable's contents are, so each variable must have just one handle.
class Divergence {
public:
  explicit Divergence(device::ReplicateOp replicate);

  bool differs(Value value) const { return divergent.contains(value); }
  /// Whether each replica needs its own copy of the op, regions included. This
  /// is false of a branch or loop that the replicas take together.
  bool runsApart(Operation *op) const { return apart.contains(op); }
  /// The variables from outside the op to which the replicas write different
  /// values.
  ArrayRef<Value> sharedVariablesThatDiffer() const { return variables; }

private:
  void mark(Value value);
  void markApart(Operation *op);
  void markCarried(Operation *loop, unsigned index);
  void markChoice(Operation *op);
  void markYielded(Region &region, unsigned index);
  void follow(OpOperand &use);

  device::ReplicateOp replicate;
  DenseSet<Value> divergent;
  DenseSet<Operation *> apart;
  DenseSet<Operation *> aroundCollectives;
  SmallVector<Value> variables;
  SmallVector<Value> pending;
};

} // namespace statelift
