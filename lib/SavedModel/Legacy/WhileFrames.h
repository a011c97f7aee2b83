// TensorFlow 1 spells a loop as a cycle of nodes, which values enter through
// Enter nodes and leave through Exit nodes. This finds those loops.
#pragma once

#include "SavedModel/Graph/Graph.h"

#include <memory>

namespace statelift {

struct WhileFrame;

/// Maps each node that must be imported with others to their group's leader.
using NodeGroups = DenseMap<const proto::Node *, const proto::Node *>;

struct NodeGroup {
  const proto::Node *leader = nullptr;
  /// They are in topological order, and may form loops among themselves.
  NodeList nodes;
};

/// A single node, a whole loop, or a group. Exactly one of the three is set.
struct FrameStep {
  const proto::Node *node = nullptr;
  const WhileFrame *loop = nullptr;
  NodeGroup group;
};

struct LoopVariable {
  const proto::Node *enter = nullptr;
  const proto::Node *merge = nullptr;
  const proto::Node *next = nullptr;
  /// Each Switch sends the value to an Exit if the condition is false, and to
  /// the body if it is true.
  SmallVector<const proto::Node *, 1> switches;
  SmallVector<const proto::Node *, 1> exits;
};

/// A loop, or the whole graph, which has only a body. Steps are in topological
/// order.
struct WhileFrame {
  std::vector<const proto::Node *> invariants;
  std::vector<LoopVariable> variables;
  const proto::Node *predicate = nullptr;
  std::vector<FrameStep> condition;
  std::vector<FrameStep> body;
  std::vector<std::unique_ptr<WhileFrame>> nested;
};

/// Finds the loops among `nodes`, which are ordered as by Graph::schedule.
/// Throws Error.
WhileFrame findWhileFrames(ArrayRef<const proto::Node *> nodes,
                           const llvm::StringSet<> &fed,
                           const NodeGroups &groups = NodeGroups());

} // namespace statelift
