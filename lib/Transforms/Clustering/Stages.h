// The second step of clustering: grouping the ops of a block on the host.
#pragma once

#include "Analysis/Effects.h"
#include "Transforms/Clustering/Placement.h"

namespace statelift {

/// Ops that are all compiled, or all on the host.
struct Stage {
  bool isHost;
  SmallVector<Operation *> ops;
};

/// The fewest stages that hold the ops of `block`, but for the free ones, in an
/// order that respects data and effects. A web is in one stage if it can be.
std::vector<Stage> findStages(Block &block, const Placement &placement,
                              const EffectAnalysis &effects);

} // namespace statelift
