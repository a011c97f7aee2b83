// TensorFlow 1's TensorArrays and stacks. Each becomes a variable of its own
// that holds a tensor list.
#pragma once

#include "Base/PartialShape.h"
#include "Dialect/TF/ArrayAccess.h"
#include "SavedModel/Graph/Graph.h"

#include <map>

namespace statelift {

class Containers {
public:
  /// Whether `op` creates or uses a TensorArray or a stack.
  static bool takes(StringRef op);

  /// Imports a node that creates or uses a TensorArray or a stack, and returns
  /// its outputs. Returns an empty optional for any other node. Handles are
  /// created with `outside`, the builder that is outside any branch. Throws
  /// Error.
  std::optional<SmallVector<Value>> import(OpBuilder &builder,
                                           OpBuilder &outside, Location loc,
                                           const proto::Node &node,
                                           ValueRange operands);

  struct Container {
    /// The op that assigns the container its first list.
    Operation *start = nullptr;
    tf::ArrayAccess access;
    /// The items' shape, as far as the array and the gathers imported so far
    /// state it.
    PartialShape itemShape;
    std::map<std::string, Value> gradients;
  };

private:
  Value gradientOf(Value handle, const std::string &source);

  DenseMap<Value, Container> byHandle;
};

} // namespace statelift
