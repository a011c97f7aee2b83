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

/// For an odd `f`, `f(iz) / i`. That turns each of sine, tangent and their
/// inverses into its hyperbolic twin, and back.
Expr twinOf(Expr (*f)(Expr), const Expr &z);

/// `factor * exp x`, which may be finite where `exp x` is not. A zero factor
/// wins over infinity and NaN.
Expr timesExp(const Expr &factor, const Expr &x);
/// The cosine of the angle of `exp z`. An infinite length has no need of an
/// angle, and makes it 1 where it would be NaN.
Expr cosineOfAngle(const Expr &z);

} // namespace statelift::lowering
