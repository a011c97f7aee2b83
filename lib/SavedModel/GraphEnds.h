// A graph with no signature does not say which of its tensors are inputs and
// outputs. Its placeholders and its ends are the likely ones.
#pragma once

#include "SavedModel/Graph/Graph.h"
#include "statelift/Specs.h"

namespace statelift {

struct GraphEnds {
  struct Port {
    /// The spec's name is that of the tensor, such as `dense/BiasAdd:0`.
    TensorSpec spec;
    std::string op;
    /// Whether it is a placeholder that an end needs, and that has no default.
    bool mustBeFed = false;
  };

  std::vector<Port> placeholders;
  /// The tensors that follow from the placeholders, and that no node uses.
  std::vector<Port> ends;
};

/// Leaves out the tensors that can be neither fed nor fetched.
GraphEnds findGraphEnds(const Nodes &nodes);

/// Returns what a signature would say of an output of `node`. Throws Error.
proto::TensorInfo infoOf(MLIRContext *context, const proto::Node &node,
                         const std::string &tensor);

} // namespace statelift
