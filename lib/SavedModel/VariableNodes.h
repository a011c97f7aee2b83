// Decides which nodes declare the same variable.
#pragma once

#include "SavedModel/Graph/SharedNames.h"

namespace statelift {

/// Whether the node produces a variable's handle, or a TensorFlow 1 reference.
bool declaresVariable(const proto::Node &node);

/// Returns the identity of the variable that the node declares. `function` is
/// "" for the main graph.
SharedName sharedNameOf(const proto::Node &node, StringRef function);

/// Returns the key that the node's variable has if it is not in the checkpoint.
/// A handle with no shared_name is identified by its function and node instead.
std::string unsavedKeyOf(const proto::Node &node, StringRef function);

/// Gives all the nodes that declare one variable the same shared_name, which no
/// other variable has. `names` already holds the saved variables' names, which
/// are their keys.
void nameVariables(proto::Graph &graph, SharedNames &names);

} // namespace statelift
