// Ids that identify an op before and after the passes of the bridge. A location
// cannot serve, since all inlined copies of an op share one.
#pragma once

#include "IR/Mlir.h"

namespace statelift {

/// Zero is the id of every op that has not been numbered.
using OpId = int64_t;

/// The attribute that holds an op's id.
inline constexpr StringLiteral kOpId = "statelift.id";

OpId idOf(Operation *op);

/// Gives a new id to each op within `root` that has none. Returns a bound: all
/// ids given out before this call are below it, and the new ones are not.
OpId numberOps(Operation *root);

} // namespace statelift
