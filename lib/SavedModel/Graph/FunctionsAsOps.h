// TensorFlow 1's Defun calls a function by using its name as a node's op.
#pragma once

#include "SavedModel/Graph/Graph.h"

namespace statelift {

using FunctionsByName = StringMap<proto::Function *>;

/// Returns the functions that can be a node's op. That excludes those whose
/// dtypes are attributes, which TensorFlow's Python cannot write.
FunctionsByName functionsUsableAsOps(proto::Graph &graph);

/// Makes every stateful node a control output. A call runs only those, but a
/// function that is used as an op or as a gradient runs them all.
void keepStatefulNodes(proto::Function &function,
                       const FunctionsByName &functions);

/// Turns each node whose op names a function into a StatefulPartitionedCall, so
/// that no later step knows of such nodes.
void callFunctionsUsedAsOps(proto::Graph &graph);

} // namespace statelift
