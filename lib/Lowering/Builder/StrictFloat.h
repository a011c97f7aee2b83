// Floating-point arithmetic in forms that XLA does not simplify. It would
// otherwise multiply by the inverse of a constant divisor, fuse a product into
// a sum, and turn a product with a mask into a select. The first two change the
// last bit, which matters where the result is then rounded to an integer.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {

/// Returns `a / b`, rounded once.
inline Expr strictQuotient(const Expr &a, const Term &b) {
  return isFloat(a.dtype()) ? a / select(isNan(a), a, b) : a / b;
}

/// Returns `a * b`, rounded before anything is added to it.
inline Expr strictProduct(const Expr &a, const Expr &b) {
  return select(isNan(a), a, a * b);
}

/// Returns `x` times 1 or 0, so that a NaN or an infinity outside the mask
/// gives NaN.
inline Expr timesMask(const Expr &x, const Expr &mask) {
  return select(mask, x, x * 0);
}

} // namespace statelift::lowering
