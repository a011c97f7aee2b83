#pragma once

#include "SavedModel/Legacy/WhileFrames.h"

namespace statelift {

/// Finds the TPU clusters of several replicas among `nodes`, which are ordered
/// as by Graph::schedule. A cluster's group holds its nodes and its
/// TPUReplicatedOutputs, and is led by its TPUReplicateMetadata. Throws Error.
NodeGroups findReplicatedClusters(const NodeList &nodes,
                                  const llvm::StringSet<> &fed);

} // namespace statelift
