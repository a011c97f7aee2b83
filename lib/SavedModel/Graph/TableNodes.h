// TensorFlow has several rules for which nodes share a lookup table. We keep
// one: those that have the same shared_name.
#pragma once

#include "SavedModel/Graph/FunctionLibrary.h"
#include "SavedModel/Graph/Objects.h"

namespace statelift {

/// Gives each node that makes a table a name that identifies the table in the
/// model, unless each run makes a new one. TensorFlow 1's table ops, whose
/// handles are strings, become their successors.
void nameTables(proto::Graph &graph, const FunctionLibrary &library,
                const Objects &objects);

/// After that, the name of the table that `node` makes, or "".
StringRef tableNameOf(const proto::Node &node);

/// The name of the table that a resource object is, or "".
StringRef tableNameOf(int object, const FunctionLibrary &library,
                      const Objects &objects);

} // namespace statelift
