#pragma once

#include "Dialect/TF/NodeBuilder.h"

namespace statelift {

/// Emits what a tf.BatchFunction does when one request is its whole batch, and
/// returns the values that stand for its results. Throws Error.
SmallVector<Value> expandBatchFunction(const tf::NodeBuilder &b, Operation *op);

} // namespace statelift
