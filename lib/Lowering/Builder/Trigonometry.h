// The hyperbolic functions and the inverse circular ones, which StableHLO has
// no ops for. They take complex numbers too. On a branch cut, the sign of a
// zero part picks the side, as in C.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {

Expr cosh(Expr x);
Expr sinh(Expr x);
Expr acosh(Expr x);
Expr asinh(Expr x);
Expr atanh(Expr x);
Expr acos(Expr x);
Expr asin(Expr x);
Expr atan(Expr x);

/// Returns `f(iz) / i` for an odd function `f`. That turns sine, tangent and
/// their inverses into their hyperbolic counterparts, and back.
Expr counterpartOf(Expr (*f)(Expr), const Expr &z);

/// Returns `factor * exp x`, which may be finite where `exp x` overflows. A
/// zero factor gives zero even if `x` is infinite or NaN.
Expr timesExp(const Expr &factor, const Expr &x);
/// Returns the cosine of the argument of `exp z`. If the real part is infinite
/// and the imaginary part is not finite, it returns 1 and not NaN, as C's
/// special cases require.
Expr cosineOfAngle(const Expr &z);

} // namespace statelift::lowering
