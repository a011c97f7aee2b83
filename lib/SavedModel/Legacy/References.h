// A TensorFlow 1 variable is a tensor that some ops overwrite. We pass its
// handle along instead, and read it where its value is needed.
#pragma once

#include "SavedModel/Graph/Graph.h"
#include "mlir/IR/Builders.h"

namespace statelift {

class References {
public:
  static bool declaresOne(const proto::Node &node);
  /// Returns the op that does to a resource variable what `op` does to a
  /// reference, or "" if there is none.
  static std::string resourceFormOf(StringRef op);
  /// Whether the node takes a variable itself, and not just its value.
  static bool accessesOne(const proto::Node &node);
  /// Whether the node is a variable's "read" snapshot, which is treated as the
  /// variable itself.
  bool isSnapshot(const proto::Node &node, Value input) const;

  void add(Value handle) { handles.insert(handle); }
  bool contains(Value value) const { return handles.contains(value); }
  /// If `value` is a reference, builds a read of it. Any other value is
  /// returned unchanged.
  Value read(OpBuilder &builder, Location loc, Value value) const;

  /// Imports a node that declares or updates a variable, and returns its
  /// outputs. Returns an empty optional for any other node. Declarations are
  /// built with `outside`, the builder that is outside any branch. Throws
  /// Error.
  std::optional<SmallVector<Value>> import(OpBuilder &builder,
                                           OpBuilder &outside, Location loc,
                                           const proto::Node &node,
                                           ValueRange operands);

private:
  DenseSet<Value> handles;
};

} // namespace statelift
