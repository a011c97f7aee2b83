#pragma once

#include "Transforms/Clustering/Stages.h"

namespace statelift {

/// Gives each compiled stage its own read of the weights that it uses. A value
/// that passed from one cluster to the next would be copied each time, and
/// could not be kept packed.
void repeatReadsOfWeights(func::FuncOp function, Stages &stages,
                          const EffectAnalysis &effects);

} // namespace statelift
