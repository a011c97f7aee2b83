// TensorFlow has several rules for which nodes share a lookup table. We rewrite
// the graph so that one rule holds: nodes share a table if they have the same
// shared_name.
#pragma once

#include "SavedModel/Graph/FunctionLibrary.h"
#include "SavedModel/Graph/Objects.h"

namespace statelift {

/// Returns the op that has replaced one of the first table ops, or "" for any
/// other `op`.
std::string modernFormOf(StringRef op);

/// Gives each node that creates a table a name that identifies the table within
/// the model, unless the node creates a new table each time it runs. Also
/// replaces TensorFlow 1's table ops, whose handles are strings, with their V2
/// forms.
void nameTables(proto::Graph &graph, const FunctionLibrary &library,
                const Objects &objects);

/// Returns the name of the table that `node` creates, or "". It needs
/// `nameTables` to have run.
StringRef tableNameOf(const proto::Node &node);

/// Returns the name of the table that a resource object stands for, or "".
StringRef tableNameOf(int object, const FunctionLibrary &library,
                      const Objects &objects);

} // namespace statelift
