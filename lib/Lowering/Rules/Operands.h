// Checks for the inputs whose shapes TensorFlow's kernels require to match
// exactly, where the builder would broadcast them.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// Refuses the op unless each of the `inputs` has this shape.
inline void requireShapes(Node &n, Dims inputs, const Sizes &shape) {
  for (int64_t index : inputs)
    if (n.input(index).shape != shape)
      requireShape(text("its input ", index), n.input(index).shape.pin(),
                   shape.pin());
}

/// Refuses the op unless each of the `inputs` has the shape of the first.
inline void requireAlike(Node &n, Dims inputs) {
  requireShapes(n, inputs, n.input(inputs.front()).shape);
}

} // namespace statelift::lowering
