// TensorFlow 1 spells a loop as a cycle of nodes, which values enter through
// Enter nodes and leave through Exit nodes. This finds those loops.
#pragma once

#include "SavedModel/Graph/Graph.h"

#include <memory>

namespace statelift {

struct Frame;

/// A node, or else a whole loop.
struct Step {
  const proto::Node *node = nullptr;
  const Frame *loop = nullptr;
};

struct LoopVariable {
  const proto::Node *enter = nullptr;
  const proto::Node *merge = nullptr;
  const proto::Node *next = nullptr;
  /// Each gives the value to an Exit, and then to the body.
  SmallVector<const proto::Node *, 1> switches;
  SmallVector<const proto::Node *, 1> exits;
};

/// A loop, or the graph as a whole, which has only a body. Steps come after
/// those that they depend on.
struct Frame {
  std::vector<const proto::Node *> invariants;
  std::vector<LoopVariable> variables;
  const proto::Node *predicate = nullptr;
  std::vector<Step> condition;
  std::vector<Step> body;
  std::vector<std::unique_ptr<Frame>> nested;
};

/// Takes nodes as Graph::schedule gives them. Throws Error.
Frame findFrames(ArrayRef<const proto::Node *> nodes,
                 const llvm::StringSet<> &fed);

} // namespace statelift
