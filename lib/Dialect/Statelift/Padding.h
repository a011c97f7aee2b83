// What --statelift-pad-unique leaves for the lowering.
#pragma once

#include "IR/Mlir.h"

namespace statelift {

/// The tf op that stands for a Unique whose first result is padded to the
/// length of its input. The padding is the least integer of the dtype.
inline constexpr StringLiteral kPaddedUnique = "Unique.padded";

/// Lists an op's operands that have such padding along their first axis.
inline constexpr StringLiteral kPaddedOperands = "statelift.padded";

} // namespace statelift
