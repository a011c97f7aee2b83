// Finds which ops in the body of a host loop must be in separate clusters for
// the loop's iterations to overlap.
#pragma once

#include "Analysis/Effects.h"

namespace statelift {

struct BodyOp {
  Operation *op;
  bool isHost;
  /// The indices of the ops in the same iteration that this op depends on, or
  /// must be compiled with.
  SmallVector<size_t> needs;

  /// The loop's condition depends on this op.
  bool feedsCondition = false;
  /// Ops in different lanes never share a cluster. No op depends on one in a
  /// higher lane.
  size_t lane = SIZE_MAX;
};

/// Sets `feedsCondition` and `lane` for the ops of `body`.
void planLoopOverlap(Block &body, ArrayRef<BodyOp *> ops,
                     const EffectAnalysis &effects);

} // namespace statelift
