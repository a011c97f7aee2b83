// A TensorFlow 1 model says where each variable or table is saved only through
// the nodes that restore it.
#pragma once

#include "SavedModel/Graph.h"
#include "SavedModel/SavedPart.h"

#include <map>

namespace statelift {

struct RestoredFrom {
  std::string checkpointKey;
  /// Such as "7 3 0,3:-", or empty for the whole tensor.
  std::string slice;

  /// Throws Error unless the slice lies within a tensor of that shape.
  std::optional<SavedPart> partOf(const Shape &whole) const;
};

/// By the name of each variable's node or, in a function, of its argument.
std::map<std::string, RestoredFrom> findRestores(const Nodes &nodes,
                                                 const Graph &graph);

struct SavedTable {
  std::string name;
  /// Both are keys of the checkpoint.
  std::string keys, values;
  /// The function that makes it or, in a TensorFlow 1 model, the node.
  std::string creator;
};

std::vector<SavedTable> findTableRestores(const Nodes &nodes,
                                          const Graph &graph);

} // namespace statelift
