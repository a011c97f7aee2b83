// The main graph says where each variable or table is saved only through the
// nodes that restore it.
#pragma once

#include "SavedModel/Checkpoint/SavedPart.h"
#include "SavedModel/Graph/FunctionLibrary.h"

#include <map>

namespace statelift {

struct RestoredFrom {
  std::string checkpointKey;
  /// Such as "7 3 0,3:-", or empty for the whole tensor.
  std::string slice;
  /// Whether the saved tensor is given the variable's shape.
  bool isReshaped = false;

  /// Throws Error unless the slice lies within a tensor of that shape.
  std::optional<SavedPart> partOf(const Shape &whole) const;
};

struct SavedTable {
  std::string name;
  /// Both are keys of the checkpoint.
  std::string keys, values;
  /// The function that makes it or, in a TensorFlow 1 model, the node.
  std::string creator;
};

struct Restores {
  /// By the name of each variable's node.
  std::map<std::string, RestoredFrom, std::less<>> variables;
  std::vector<SavedTable> tables;
};

/// What the saver that the saver_def names restores. With none, a session's
/// loader makes one for the global variables. Throws Error.
Restores findRestores(const proto::MetaGraph &meta, const Graph &graph,
                      const FunctionLibrary &library);

} // namespace statelift
