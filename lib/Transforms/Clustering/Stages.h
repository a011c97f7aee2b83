// The second step of clustering: grouping the ops of a block that the host runs
// into stages.
#pragma once

#include "Analysis/Effects.h"
#include "Transforms/Clustering/Placement.h"

namespace statelift {

/// Ops that are all compiled, or all on the host.
struct Stage {
  bool isHost;
  SmallVector<Operation *> ops;
};

using Stages = MapVector<Block *, std::vector<Stage>>;

/// Returns the fewest stages that hold the ops of `block`, in an order that
/// respects data and effects. Ops that need no cluster are left out. Each web
/// is in one stage if that is possible.
std::vector<Stage> findStages(Block &block, const Placement &placement,
                              const EffectAnalysis &effects);

} // namespace statelift
