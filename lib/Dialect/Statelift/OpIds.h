// Numbers that tell an op from all others, before and after the passes of the
// bridge. A location would not: the copies of an inlined function share theirs.
#pragma once

#include "IR/Mlir.h"

namespace statelift {

/// Zero is the id of every op that has not been numbered.
using OpId = int64_t;

/// The attribute that holds an op's id.
inline constexpr StringLiteral kOpId = "statelift.id";

OpId idOf(Operation *op);

/// Gives a new id to each op within `root` that has none. All the ids that were
/// given out before the call are below the result, and its own are not.
OpId numberOps(Operation *root);

} // namespace statelift
