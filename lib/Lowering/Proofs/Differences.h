// Finds the difference of two integer scalars whose values are unknown.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Whether the two values are computed by equivalent ops from the same inputs.
/// A graph has a separate copy of each expression that its source repeats.
bool areSame(Value a, Value b);

/// Returns `b - a` in the wrapping arithmetic of their dtype, if that is the
/// same size for all data. Where the subtraction wraps, this is not their
/// true distance.
std::optional<Size> constantDifference(const Expr &a, const Expr &b);

/// Returns `b - a` if that is constant under two assumptions: that no narrower
/// dtype overflows, and that no minimum or maximum within a loop reaches its
/// bound.
std::optional<Size> likelyDifference(const Expr &a, const Expr &b);

} // namespace statelift::lowering
