// Decides which chains a loop needs, and which islands each chain orders.
// ControlToDataOutputs.cpp says what a chain is.
#pragma once

#include "Analysis/Effects.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/Ops.h"

namespace statelift {

struct Chain {
  /// The islands that wait for the chain's source, and so for the accesses of
  /// the previous iteration.
  SmallVector<Operation *> waitingInBody;
  SmallVector<Operation *> waitingInCondition;
  /// The islands of the body that the chain's sink waits for.
  SmallVector<Operation *> awaited;
};

struct ChainPlan {
  /// If not null, this op has unknown effects, and the loop must stay as it is.
  Operation *obstacle = nullptr;
  SmallVector<Chain> chains;
};

/// Returns the graph that is the whole body of `function`.
executor::GraphOp graphOf(func::FuncOp function);
/// Whether a graph's node is an island around a tf.NoOp, which only joins
/// control edges.
bool isNoOp(Operation *node);

/// Plans the chains of `loops`, which share one condition and one body.
ChainPlan planChains(ArrayRef<tf::WhileOp> loops, const EffectAnalysis &effects,
                     bool compositeDevices);

} // namespace statelift
