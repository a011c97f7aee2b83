// Finds each variable's and table's checkpoint key. The main graph records
// these only in the nodes that restore them.
#pragma once

#include "SavedModel/Checkpoint/SavedPart.h"
#include "SavedModel/Graph/FunctionLibrary.h"

#include <map>

namespace statelift {

struct RestoredFrom {
  std::string checkpointKey;
  /// TensorFlow's specification of a slice, such as "7 3 0,3:-". It is empty
  /// for the whole tensor.
  std::string slice;
  /// Whether the saved tensor is given the variable's shape.
  bool isReshaped = false;

  /// Parses the slice, and returns an empty optional if there is none. Throws
  /// Error unless it lies within a tensor of the shape `whole`.
  std::optional<SavedPart> partOf(const Shape &whole) const;
};

struct SavedTable {
  std::string name;
  /// Both are keys of the checkpoint.
  std::string keys, values;
  /// The name of the function that creates the table or, in a TensorFlow 1
  /// model, of the node.
  std::string creator;
};

struct Restores {
  /// The key is the name of the variable's node.
  std::map<std::string, RestoredFrom, std::less<>> variables;
  std::vector<SavedTable> tables;
};

/// Returns what the saver named in the saver_def restores. Without a saver_def,
/// it returns what the default saver of a session's loader would: the global
/// variables. Throws Error.
Restores findRestores(const proto::MetaGraph &meta, const Graph &graph,
                      const FunctionLibrary &library);

} // namespace statelift
