// The complex inverses follow Kahan's "Branch cuts for complex elementary
// functions", and work in the upper half of the plane.

#include "Lowering/Builder/Trigonometry.h"

#include <numbers>

namespace statelift::lowering {
namespace {

using std::numbers::ln2;
using std::numbers::pi;

/// Above this magnitude, adding 1 to a number's square changes nothing, and the
/// square may overflow.
constexpr double kFar = 1e8;

/// Returns `factor * cosh x`, or `factor * sinh x` if `isOdd` is set.
Expr timesHyperbolic(const Expr &factor, const Expr &x, bool isOdd) {
  // Above this magnitude, the smaller of the two exponentials is lost in
  // rounding.
  constexpr double kOneSided = 20;
  Expr far = timesExp(factor, abs(x) - 1) * (std::numbers::e / 2);
  if (!isOdd)
    return select(abs(x) < kOneSided, factor * cosh(x), far);
  return select(
      x == 0, x,
      select(abs(x) < kOneSided, factor * sinh(x), select(x < 0, -far, far)));
}

Expr isFar(const Expr &z) {
  return (abs(real(z)) > kFar) | (abs(imag(z)) > kFar);
}

/// The square roots of `1 - z` and `1 + z`, with `z` mirrored into the upper
/// half-plane.
struct Roots {
  explicit Roots(const Expr &given)
      : z(complex(real(given), select(imag(given) == 0, 0, abs(imag(given))))),
        ofLess(sqrt(complex(1 - real(z), -imag(z)))),
        ofMore(sqrt(complex(1 + real(z), imag(z)))) {}

  /// The magnitude of the imaginary part of both `asin z` and `acos z`.
  Expr height() const {
    return select(
        isFar(z), real(log(z)) + ln2,
        asinh(real(ofLess) * imag(ofMore) - imag(ofLess) * real(ofMore)));
  }

  Expr realAsin() const {
    Expr cosine = real(ofLess) * real(ofMore) - imag(ofLess) * imag(ofMore);
    return select(real(z) == 0, real(z),
                  atan2(real(z), select(isFar(z), imag(z), cosine)));
  }

  Expr realAcos() const {
    return select(real(z) == 0, pi / 2,
                  select(isFar(z), atan2(imag(z), real(z)),
                         2 * atan2(real(ofLess), real(ofMore))));
  }

  Expr z, ofLess, ofMore;
};

Expr complexAtanh(const Expr &z) {
  Expr x = abs(real(z));
  Expr y = abs(imag(z));
  Expr toPole = abs(complex(1 - x, y));
  Expr near =
      select(toPole < 0.5, (log(abs(complex(1 + x, y))) - log(toPole)) / 2,
             log1p(4 * x / square(toPole)) / 4);
  Expr far = select(isInfinite(toPole), 0, x / toPole / toPole);
  Expr angle = select(isFar(z) & ~isNan(y + toPole), pi / 2,
                      atan2(2 * y, (1 - x) * (1 + x) - square(y)) / 2);
  return complex(
      withSignOf(select(x == 0, 0, select(isFar(z), far, near)), real(z)),
      withSignOf(angle, imag(z)));
}

} // namespace

Expr counterpartOf(Expr (*f)(Expr), const Expr &z) {
  // Swapping the parts keeps the signs of zeros, which a product would lose.
  Expr swapped = f(complex(imag(z), real(z)));
  return complex(imag(swapped), real(swapped));
}

Expr timesExp(const Expr &factor, const Expr &x) {
  Expr root = exp(x / 2);
  return select(factor == 0, factor, factor * root * root);
}

Expr cosineOfAngle(const Expr &z) {
  return select(isInfinite(real(z)) & ~isFinite(imag(z)), 1, cos(imag(z)));
}

Expr cosh(Expr x) {
  if (isComplex(x.dtype()))
    return complex(timesHyperbolic(cosineOfAngle(x), real(x), false),
                   timesHyperbolic(sin(imag(x)), real(x), true));
  return timesExp(like(x, 0.5), x) + timesExp(like(x, 0.5), -x);
}

Expr sinh(Expr x) {
  if (isComplex(x.dtype()))
    return complex(timesHyperbolic(cosineOfAngle(x), real(x), true),
                   timesHyperbolic(sin(imag(x)), real(x), false));
  return select(abs(x) < 1, (expm1(x) - expm1(-x)) / 2,
                timesExp(like(x, 0.5), x) - timesExp(like(x, 0.5), -x));
}

Expr acosh(Expr x) {
  if (isComplex(x.dtype())) {
    Roots roots(x);
    return complex(roots.height(), withSignOf(roots.realAcos(), imag(x)));
  }
  return select(x > kFar, log(x) + ln2,
                select(x < 1, kNaN, log1p(x - 1 + sqrt((x - 1) * (x + 1)))));
}

Expr asinh(Expr x) {
  if (isComplex(x.dtype()))
    return counterpartOf(asin, x);
  Expr a = abs(x);
  return withSignOf(select(a > kFar, log(a) + ln2,
                           log1p(a + square(a) / (1 + sqrt(square(a) + 1)))),
                    x);
}

Expr atanh(Expr x) {
  return isComplex(x.dtype()) ? complexAtanh(x) : (log1p(x) - log1p(-x)) / 2;
}

Expr acos(Expr x) {
  if (!isComplex(x.dtype()))
    return atan2(sqrt((1 - x) * (1 + x)), x);
  Roots roots(x);
  return complex(roots.realAcos(), -withSignOf(roots.height(), imag(x)));
}

Expr asin(Expr x) {
  if (!isComplex(x.dtype()))
    return atan2(x, sqrt((1 - x) * (1 + x)));
  Roots roots(x);
  return complex(roots.realAsin(), withSignOf(roots.height(), imag(x)));
}

Expr atan(Expr x) {
  return isComplex(x.dtype()) ? counterpartOf(atanh, x) : atan2(x, 1);
}

} // namespace statelift::lowering
