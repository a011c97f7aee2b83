// How far apart two integer scalars are, where neither is known.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Whether both are computed in the same way, since a graph keeps each copy of
/// an expression that is written twice.
bool areSame(Value a, Value b);

/// `b - a` as their dtype computes it, if that is a constant whatever they are.
/// Where the subtraction wraps, they are not truly that far apart.
std::optional<int64_t> constantDifference(const Expr &a, const Expr &b);

/// `b - a`, if that is a constant unless a narrower dtype overflows or, within
/// a loop, a minimum or a maximum meets its bound.
std::optional<int64_t> likelyDifference(const Expr &a, const Expr &b);

} // namespace statelift::lowering
