#pragma once

#include "Analysis/Effects.h"

namespace statelift {

/// The order that their effects impose on the ops of one block. An edge that
/// other edges on the same resource imply is left out.
class EffectOrder {
public:
  EffectOrder(Block &block, const EffectAnalysis &effects);

  /// Returns the ops that `op` must directly follow, in the block's order.
  ArrayRef<Operation *> predecessorsOf(Operation *op) const;

private:
  DenseMap<Operation *, SmallVector<Operation *>> predecessors;
};

} // namespace statelift
