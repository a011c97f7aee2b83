// Functions that StableHLO has no op for, such as the error function and
// Bessel's.

#include "Base/Approximations.h"
#include "Lowering/Builder/Trigonometry.h"
#include "Lowering/Rules/Families.h"

#include <cmath>
#include <numbers>

namespace statelift::lowering {
namespace {

using Real = long double;

/// Approximates `function` on [low, high] by a Chebyshev series. The series is
/// fitted at compile time to the C++ library's values, and keeps the terms that
/// matter in the dtype of `x`.
Expr approximate(const Expr &x, double low, double high,
                 function_ref<Real(Real)> function) {
  constexpr int kSamples = 48;
  auto angle = [](int k) {
    return std::numbers::pi_v<Real> * (k + 0.5L) / kSamples;
  };
  std::vector<Real> samples;
  for (int k = 0; k < kSamples; ++k)
    samples.push_back(
        function((low + high + (high - low) * std::cos(angle(k))) / 2));
  std::vector<double> terms;
  for (int j = 0; j < kSamples; ++j) {
    Real sum = 0;
    for (int k = 0; k < kSamples; ++k)
      sum += samples[k] * std::cos(j * angle(k));
    terms.push_back(static_cast<double>(2 * sum / kSamples));
  }
  double negligible =
      std::abs(terms[0]) * (x.dtype() == DType::Float64 ? 1e-17 : 1e-8);
  while (terms.size() > 2 && std::abs(terms.back()) < negligible)
    terms.pop_back();

  // Clenshaw's recurrence.
  Expr twice = x * (4 / (high - low)) - 2 * (high + low) / (high - low);
  Expr current = like(x, terms.back());
  Expr previous = like(x, 0);
  for (size_t j = terms.size() - 2; j > 0; --j)
    previous = std::exchange(current, twice * current - previous + terms[j]);
  return twice / 2 * current - previous + terms[0] / 2;
}

/// Evaluates whichever of two approximations is for the dtype of `x`. Above its
/// interval it keeps its last value.
Expr evaluate(const Approximation &narrow, const Approximation &wide, Expr x) {
  const Approximation &function = x.dtype() == DType::Float64 ? wide : narrow;
  x = min(x, function.high);
  auto of = [&](std::span<const double> coefficients) {
    return polynomial(x, {coefficients.data(), coefficients.size()});
  };
  return of(function.numerator()) / of(function.denominator());
}

Expr erfcOfMagnitude(const Expr &x) {
  return exp(-square(x)) * evaluate(kErfc32, kErfc64, abs(x));
}

Expr erfc(Expr x) {
  Expr tail = erfcOfMagnitude(x);
  return select(x < 0, 2 - tail, tail);
}

Expr erf(Expr x) {
  Expr central = x * evaluate(kErf32, kErf64, square(x));
  // In float32, the interval ends where the function rounds to 1.
  if (x.dtype() != DType::Float64)
    return clamp(central, -1, 1);
  return select(abs(x) < 1, central, withSignOf(1 - erfcOfMagnitude(x), x));
}

/// Returns the x >= 0 whose erfc is `tail` and whose erf is `centre`. Each of
/// the two is used where it is the more accurate.
Expr inverseErf(const Expr &tail, const Expr &centre) {
  Expr isCentral = tail > 0.01;
  Expr depth = -log(select(isCentral, tail * (2 - tail), tail));
  Expr x = select(isCentral, centre * evaluate(kErfinv32, kErfinv64, depth),
                  evaluate(kErfcinv32, kErfcinv64, sqrt(depth)));
  return select(tail == 0, kInfinity, x);
}

/// Returns I(x) / exp |x|, for the modified Bessel function I of order 0 or 1.
Expr scaledBessel(const Expr &x, int order) {
  constexpr double kFar = 8;
  // The power series, without its factor of x^order.
  auto series = [=](Real y) {
    Real sum = 0;
    Real term = order ? 0.5L : 1;
    for (int k = 1; term > sum * 1e-21L; ++k) {
      sum += term;
      term *= y * y / 4 / k / (k + order);
    }
    return sum * std::exp(-y);
  };
  auto asymptotic = [=](Real y) {
    Real sum = 1;
    Real term = 1;
    for (int k = 1; k < 30; ++k)
      sum += term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * y);
    return sum / std::sqrt(2 * std::numbers::pi_v<Real>);
  };
  Expr near = approximate(abs(x), 0, kFar, series);
  Expr far = rsqrt(abs(x)) * approximate(kFar / abs(x), 0, 1, [&](Real u) {
               Real y = kFar / u;
               return y > 40 ? asymptotic(y)
                             : series(y) * std::sqrt(y) * (order ? y : 1);
             });
  return order ? select(abs(x) <= kFar, near * x, withSignOf(far, x))
               : select(abs(x) <= kFar, near, far);
}

} // namespace

void addSpecialRules(RuleTable &ops) {
  ops.addUnary("Acos", acos);
  ops.addUnary("Acosh", acosh);
  ops.addUnary("Asin", asin);
  ops.addUnary("Asinh", asinh);
  ops.addUnary("Atan", atan);
  ops.addUnary("Atanh", atanh);
  ops.addUnary("Cosh", cosh);
  ops.addUnary("Sinh", sinh);

  ops.addUnary("Erf", erf);
  ops.addUnary("Erfc", erfc);
  ops.addUnary("Erfinv", [](Expr x) {
    return withSignOf(inverseErf(1 - abs(x), abs(x)), x);
  });
  ops.addUnary("Ndtri", [](Expr p) {
    return withSignOf(std::numbers::sqrt2 *
                          inverseErf(2 * min(p, 1 - p), abs(2 * p - 1)),
                      p - 0.5);
  });
  ops.addUnary("BesselI0e", [](Expr x) { return scaledBessel(x, 0); });
  ops.addUnary("BesselI1e", [](Expr x) { return scaledBessel(x, 1); });
  ops.addUnary("BesselI0",
               [](Expr x) { return scaledBessel(x, 0) * exp(abs(x)); });
  ops.addUnary("BesselI1",
               [](Expr x) { return scaledBessel(x, 1) * exp(abs(x)); });
}

} // namespace statelift::lowering
