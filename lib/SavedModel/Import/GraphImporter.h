#pragma once

#include "SavedModel/Legacy/Containers.h"
#include "SavedModel/Legacy/Frames.h"
#include "SavedModel/Legacy/Guards.h"
#include "SavedModel/Legacy/References.h"

namespace statelift {

/// Turns one graph into structured tf ops, which run in the order in which they
/// stand. Every function throws Error.
class GraphImporter {
public:
  /// `function` is the name of the graph, or empty for the main one.
  GraphImporter(OpBuilder &builder, StringRef function)
      : builder(builder), function(function) {}

  /// Makes `value` the tensor at the end of `edge`.
  void feed(const Edge &edge, Value value);
  /// The same for a TensorFlow 1 variable, given its handle.
  void feedReference(const Edge &edge, Value handle);

  /// Imports what `targets` need, and gives those that are no control edges.
  SmallVector<Value> import(const Graph &graph, ArrayRef<std::string> targets);

private:
  void importSteps(GuardedBlock &block, ArrayRef<Step> steps);
  void importLoop(GuardedBlock &block, const Frame &loop);
  void importOne(GuardedBlock &block, const proto::Node &node);
  void importSwitch(GuardedBlock &block, const proto::Node &node);
  void importMerge(GuardedBlock &block, const proto::Node &node);

  const Wire &lookup(const Edge &edge) const;
  /// The node's data inputs, of which there must be at least `least`.
  SmallVector<Wire> inputsOf(const proto::Node &node, size_t least = 0) const;
  Guard guardOf(const proto::Node &node) const;
  /// The tensor at the end of an edge that must be alive.
  Value fetch(GuardedBlock &block, const Edge &edge, Location loc) const;
  void define(const proto::Node &node, ArrayRef<Wire> outputs,
              const Guard &guard);
  void define(const proto::Node &node, ValueRange outputs, const Guard &guard);
  Location locationOf(const proto::Node &node) const;

  OpBuilder &builder;
  StringRef function;
  llvm::StringSet<> fed;
  StringMap<Wire> wires;
  StringMap<Guard> guardOfNode;
  /// Nodes whose op TensorFlow's registry lacks, so that their outputs are
  /// unknown to us.
  StringMap<Wire> customNodes;
  References references;
  Containers containers;
};

} // namespace statelift
