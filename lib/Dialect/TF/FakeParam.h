// Under XLA, TensorFlow passes out what the gradient of a branch needs as plain
// results. The other branches give a FakeParam for each, which nothing reads.
#pragma once

#include "Dialect/TF/Ops.h"

namespace statelift::tf {

inline bool isFakeParam(Value value) {
  Operation *source = stripIdentities(value).getDefiningOp();
  return source && opName(source) == "FakeParam";
}

} // namespace statelift::tf
