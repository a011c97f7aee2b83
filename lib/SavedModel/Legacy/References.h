// A TensorFlow 1 variable is a tensor that some ops overwrite. We pass its
// handle along instead, and read it where its value is needed.
#pragma once

#include "SavedModel/Graph/Graph.h"
#include "mlir/IR/Builders.h"

namespace statelift {

class References {
public:
  static bool declaresOne(const proto::Node &node);
  /// Whether the node takes a variable itself, and not just its value.
  static bool accessesOne(const proto::Node &node);
  /// Whether the node stands for its variable wherever that is read.
  bool isSnapshot(const proto::Node &node, Value input) const;

  void add(Value handle) { handles.insert(handle); }
  bool contains(Value value) const { return handles.contains(value); }
  /// What a reference now holds. Any other value is itself.
  Value read(OpBuilder &builder, Location loc, Value value) const;

  /// The outputs of `node`, if it declares or overwrites a variable.
  /// Declarations go to `outside`. Throws Error.
  std::optional<SmallVector<Value>> import(OpBuilder &builder,
                                           OpBuilder &outside, Location loc,
                                           const proto::Node &node,
                                           ValueRange operands);

private:
  DenseSet<Value> handles;
};

} // namespace statelift
