#pragma once

#include "Dialect/TF/OpTable.h"
#include "SavedModel/Graph.h"
#include "mlir/IR/Builders.h"

namespace statelift {

/// Turns the nodes of one graph into tf ops. Results get their dtypes and no
/// shapes: the lowering works those out. Every function throws Error.
class NodeImporter {
public:
  /// `function` is the name of the graph, or empty for the main one.
  NodeImporter(OpBuilder &builder, StringRef function)
      : builder(builder), function(function) {}

  /// Makes `value` the tensor at the end of `edge`.
  void feed(const Edge &edge, Value value) { values[edge.key()] = value; }
  llvm::StringSet<> fed() const;

  /// Adds a node whose inputs have been added or fed.
  void add(const proto::Node &node);

  Value lookup(const Edge &edge);

  Location locationOf(const proto::Node &node) const;

private:
  void addChecked(const proto::Node &node);

  OpBuilder &builder;
  StringRef function;
  StringMap<Value> values;
  /// Nodes whose op TensorFlow's registry lacks, so that their outputs are
  /// unknown to us.
  StringMap<Value> customNodes;
};

} // namespace statelift
