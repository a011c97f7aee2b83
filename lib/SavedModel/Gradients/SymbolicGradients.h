// A SymbolicGradient node takes the arguments of a function and the gradients
// of its results, and gives the gradients of its arguments. tf.gradients writes
// one for each call of a Defun that has no gradient in Python.
#pragma once

#include "SavedModel/Graph/Graph.h"

namespace statelift {

inline constexpr StringLiteral kSymbolicGradient = "SymbolicGradient";

/// Makes each SymbolicGradient node a call of a function: the one that the
/// library names as the gradient, or else a new one. A gradient that cannot be
/// computed stays, so that only the signatures that need it are refused.
void expandSymbolicGradients(proto::Graph &graph);

} // namespace statelift
