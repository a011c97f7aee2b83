// Deciding which chains a loop needs, and which islands hang on each.
#pragma once

#include "Analysis/Effects.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/Ops.h"

namespace statelift {

struct Chain {
  /// The islands that must wait for the chain's last iteration.
  SmallVector<Operation *> waitingInBody;
  SmallVector<Operation *> waitingInCondition;
  /// The body's islands that the chain's next iteration must wait for.
  SmallVector<Operation *> awaited;
};

struct ChainPlan {
  /// If set, the op whose unknown effects keep the loop as it is.
  Operation *obstacle = nullptr;
  SmallVector<Chain> chains;
};

/// The graph that is the body of `function`.
executor::GraphOp graphOf(func::FuncOp function);
/// Whether a node of such a graph is only a barrier.
bool isNoOp(Operation *node);

/// Plans for `loops`, which have one body and one condition.
ChainPlan planChains(ArrayRef<tf::WhileOp> loops, const EffectAnalysis &effects,
                     bool compositeDevices);

} // namespace statelift
