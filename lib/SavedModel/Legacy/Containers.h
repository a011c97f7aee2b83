// TensorFlow 1's TensorArrays and stacks. Each becomes a variable of its own
// that holds a tensor list.
#pragma once

#include "SavedModel/Graph.h"
#include "mlir/IR/Builders.h"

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

private:
  struct Container {
    /// The write of its first list.
    Operation *start = nullptr;
    bool grows = false;
    /// A gradient's writes add to what is there.
    bool accumulates = false;
    std::map<std::string, Value> gradients;
  };

  Value gradientOf(Value handle, const std::string &source);

  DenseMap<Value, Container> byHandle;
};

} // namespace statelift
