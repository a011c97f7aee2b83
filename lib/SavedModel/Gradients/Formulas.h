// The gradients of the ops that TensorFlow's runtime can differentiate. Python
// knows many more, but writes those into the graph itself.
#pragma once

#include "SavedModel/Gradients/FunctionWriter.h"

namespace statelift::gradients {

/// A node, with the gradient of each of its outputs.
struct Step {
  const proto::Node &node;
  Outputs inputs, outputs, gradients;
};

/// Returns the gradients of the node's inputs. One that is zero is null, or is
/// left off the end. Throws Error if the node is malformed.
using Formula = std::function<Outputs(const Step &)>;

/// Returns null for an op that has no formula.
const Formula *findFormula(StringRef op);

} // namespace statelift::gradients
