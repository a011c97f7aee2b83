// Which nodes declare one variable.
#pragma once

#include "SavedModel/Graph/SharedNames.h"

namespace statelift {

/// Whether the node gives a variable's handle, or a TensorFlow 1 reference.
bool declaresVariable(const proto::Node &node);

/// What a node that declares a variable has in common with the others that
/// declare it. `function` is "" for the main graph.
SharedName sharedNameOf(const proto::Node &node, StringRef function);

/// The key of the node's variable if no checkpoint has it. A handle with no
/// shared_name is known by its location instead.
std::string unsavedKeyOf(const proto::Node &node, StringRef function);

/// Gives the nodes that declare one variable one shared_name, which no other
/// variable has. `names` has those of the saved variables, which are their
/// keys.
void nameVariables(proto::Graph &graph, SharedNames &names);

} // namespace statelift
