// The merge of a tf.TPUExecute. It has a second op for the merged form, and its
// program is text within the op that compiles it.
#pragma once

#include "Transforms/Merge/MergePlan.h"

namespace statelift {

/// Replaces `execute` by a tf.TPUExecuteAndUpdateVariables with the same
/// operands and results, which lists `variables`.
Operation *toUpdatingForm(tf::TPUExecuteOp execute,
                          ArrayRef<MergedVariable> variables);

} // namespace statelift
