// What --statelift-mark-known-selections leaves for the lowering.
#pragma once

#include "IR/Mlir.h"

namespace statelift {

/// The tf ops that stand for a Where and a ListDiff whose operands follow from
/// constants and shapes, so that their results are known when compiling.
inline constexpr StringLiteral kKnownWhere = "Where.known";
inline constexpr StringLiteral kKnownListDiff = "ListDiff.known";

} // namespace statelift
