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
  /// The outputs of `node`, if it makes or uses a container. Handles go to
  /// `outside`. Throws Error.
  std::optional<SmallVector<Value>> import(OpBuilder &builder,
                                           OpBuilder &outside, Location loc,
                                           const proto::Node &node,
                                           ValueRange operands);

  struct Container {
    /// The write of its first list.
    Operation *start = nullptr;
    tf::ArrayAccess access;
    /// What the array, and each gather so far, says of its items' shape.
    PartialShape itemShape;
    std::map<std::string, Value> gradients;
  };

private:
  Value gradientOf(Value handle, const std::string &source);

  DenseMap<Value, Container> byHandle;
};

} // namespace statelift
