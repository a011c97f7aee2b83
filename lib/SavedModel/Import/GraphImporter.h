#pragma once

#include "SavedModel/Legacy/Containers.h"
#include "SavedModel/Legacy/Guards.h"
#include "SavedModel/Legacy/References.h"
#include "SavedModel/Legacy/WhileFrames.h"

namespace statelift {

/// Turns one graph into structured tf ops, which run in program order. Every
/// function throws Error.
class GraphImporter {
public:
  /// `function` is the name of the graph, or empty for the main one.
  GraphImporter(OpBuilder &builder, StringRef function)
      : builder(builder), function(function) {}

  /// Whether the node is part of TensorFlow 1's branches and loops.
  static bool isControlFlow(const proto::Node &node);

  /// Makes the graph use `value` in place of the tensor that `edge` names.
  void feed(const Edge &edge, Value value);
  /// As `feed`, for a TensorFlow 1 variable, given its handle.
  void feedReference(const Edge &edge, Value handle);

  /// Imports the nodes that `targets` need. Returns the value of each target
  /// that is not a control edge.
  SmallVector<Value> import(const Graph &graph, ArrayRef<std::string> targets);

private:
  void importSteps(GuardedBlock &block, ArrayRef<FrameStep> steps);
  void importLoop(GuardedBlock &block, const WhileFrame &loop);
  /// ReplicatedClusters.cpp defines this.
  void importCluster(GuardedBlock &block, const NodeGroup &cluster);
  void importOne(GuardedBlock &block, const proto::Node &node);
  void importSwitch(GuardedBlock &block, const proto::Node &node);
  void importMerge(GuardedBlock &block, const proto::Node &node);

  const GuardedValue &lookup(const Edge &edge) const;
  /// The node's data inputs, of which there must be at least `least`.
  SmallVector<GuardedValue> inputsOf(const proto::Node &node,
                                     size_t least = 0) const;
  Guard guardOf(const Edge &edge) const;
  Guard guardOf(const proto::Node &node) const;
  /// Returns the value of an edge, which must not depend on a Switch's outcome.
  Value fetch(GuardedBlock &block, const Edge &edge, Location loc) const;
  void define(const proto::Node &node, ArrayRef<GuardedValue> outputs,
              const Guard &guard);
  void define(const proto::Node &node, ValueRange outputs, const Guard &guard);
  Location locationOf(const proto::Node &node) const;

  OpBuilder &builder;
  StringRef function;
  llvm::StringSet<> fed;
  StringMap<GuardedValue> values;
  StringMap<Guard> guardOfNode;
  /// The placeholder result of each node whose op TensorFlow's registry lacks.
  /// We do not know such a node's outputs, so this value stands for all of
  /// them.
  StringMap<GuardedValue> customNodes;
  References references;
  Containers containers;
};

} // namespace statelift
