// The part of merging that only a tf.TPUExecute needs. Its merged form is a
// different op, and its program is a serialized module in an attribute of the
// op that compiles it.
#pragma once

#include "Transforms/Merge/MergePlan.h"

namespace statelift {

/// Replaces `execute` by a tf.TPUExecuteAndUpdateVariables with the same
/// operands and results, which lists `variables`.
Operation *toUpdatingForm(tf::TPUExecuteOp execute,
                          ArrayRef<MergedVariable> variables);

} // namespace statelift
