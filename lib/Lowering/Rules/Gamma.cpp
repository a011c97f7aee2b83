// The gamma function and its relatives. They are computed in float64 for inputs
// of any dtype, since their formulas lose digits to cancellation.

#include "Lowering/Rules/Families.h"

#include <cmath>
#include <numbers>

namespace statelift::lowering {
namespace {

using std::numbers::pi;

// The asymptotic series are accurate from this argument on. Recurrences shift
// smaller arguments up by this much.
constexpr int kShift = 12;
/// The Bernoulli numbers B(2k), for k from 1.
constexpr double kBernoulli[] = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                 5. / 66, -691. / 2730, 7. / 6};

/// Returns the sum over k of B(2k) / (weight(2k) z^2k).
Expr bernoulliSeries(const Expr &z, function_ref<double(double)> weight) {
  std::vector<double> coefficients;
  for (size_t k = std::size(kBernoulli); k > 0; --k)
    coefficients.push_back(kBernoulli[k - 1] /
                           weight(2.0 * static_cast<double>(k)));
  return polynomial(1 / square(z), coefficients) / square(z);
}

/// Returns log Gamma(z) less Stirling's approximation, for z of at least
/// kShift.
Expr stirlingRest(const Expr &z) {
  return z * bernoulliSeries(z, [](double n) { return n * (n - 1); });
}

Expr isPole(const Expr &x) { return (x <= 0) & (x == floor(x)); }

/// Returns sin(pi r) for |r| <= 1/2, by its power series. Unlike
/// the general sine, that has no angle to reduce.
Expr sinPi(const Expr &r) {
  constexpr int kTerms = 11;
  std::vector<double> coefficients{pi};
  for (int k = 1; k < kTerms; ++k)
    coefficients.push_back(-coefficients.back() * pi * pi /
                           (2 * k * (2 * k + 1)));
  std::ranges::reverse(coefficients);
  return r * polynomial(square(r), coefficients);
}

Expr logGamma(Expr x) {
  Expr y = select(x < 0, 1 - x, x);
  Expr product = like(y, 1);
  for (int i = 0; i < kShift; ++i)
    product = product * (y + i);
  Expr z = select(y < kShift, y + kShift, y);
  Expr value = (z - 0.5) * log(z) - z + std::log(2 * pi) / 2 + stirlingRest(z) -
               select(y < kShift, log(product), 0);
  value = select(x < 0, log(pi / sinPi(abs(x - round(x)))) - value, value);
  return select(isPole(x) | isInfinite(x), kInfinity,
                select((x == 1) | (x == 2), 0, value));
}

Expr digamma(Expr x) {
  Expr y = select(x < 0, 1 - x, x);
  Expr z = y + kShift;
  Expr value =
      log(z) - 0.5 / z - bernoulliSeries(z, [](double n) { return n; });
  for (int i = 0; i < kShift; ++i)
    value = value - 1 / (y + i);
  Expr r = x - round(x);
  value = select(x < 0, value - pi * sinPi(0.5 - abs(r)) / sinPi(r), value);
  return select(x == 0, -kInfinity, select(isPole(x), kNaN, value));
}

Expr isEven(const Expr &x) { return floor(x / 2) * 2 == x; }

/// Returns a power of a base that is negative only for a whole exponent. It is
/// a few digits less exact than `pow`, which costs a library call for each
/// element.
Expr power(const Expr &base, const Expr &exponent) {
  Expr size = select(abs(base) == 1, 1, exp(exponent * log(abs(base))));
  return select((base < 0) & ~isEven(exponent), -size, size);
}

/// Returns the Hurwitz zeta function for a large `z`, by the Euler-Maclaurin
/// formula.
Expr farZeta(const Expr &s, const Expr &z) {
  Expr series = z / (s - 1) + 0.5;
  Expr factor = s / (2 * z);
  for (int k = 1; k <= std::ssize(kBernoulli); ++k) {
    series = series + factor * kBernoulli[k - 1];
    factor = factor * (s + (2 * k - 1)) * (s + 2 * k) /
             (square(z) * ((2 * k + 1) * (2 * k + 2)));
  }
  Expr first = power(z, -s);
  return select(first == 0, 0, first * series);
}

/// Returns the Hurwitz zeta function. The terms of its sum whose bases are near
/// zero are added one by one, and those on either side by the Euler-Maclaurin
/// formula.
Expr zeta(Expr s, Expr q) {
  Expr reach = floor(kShift + min(abs(s), 100));
  Expr startsFar = q < -reach - 1;
  Expr first = select(startsFar, q - floor(q) - reach - 1, q);
  Expr before = farZeta(s, 1 - first) - farZeta(s, 1 - q);
  auto isNear = [&](const Exprs &state) { return state[0] < reach; };
  Exprs head = s.emitter().iterate(
      {first, select(startsFar, select(isEven(s), before, -before), 0)}, isNear,
      [&](const Exprs &state) {
        Expr near = isNear(state);
        Expr base = state[0];
        Expr term = power(base, -s);
        // Where the integral of the later terms is lost in rounding, they are
        // all skipped.
        Expr isLast =
            (base > 0) & (term * base < 1e-17 * (s - 1) * abs(state[1]));
        return Exprs{select(near, select(isLast, kInfinity, base + 1), base),
                     select(near, state[1] + term, state[1])};
      });
  Expr value = select(
      isPole(q), select(isEven(s), like(first, kInfinity), kNaN),
      select((q <= 0) & (s != floor(s)), kNaN, head[1] + farZeta(s, head[0])));
  return select(s == 1, kInfinity, select(s > 1, value, kNaN));
}

/// TensorFlow's polygamma of order 0 is NaN at zero, although its digamma is
/// not.
Expr polygamma(Expr order, Expr x) {
  Expr value = select(isEven(order), like(order, -1), 1) *
               exp(logGamma(order + 1)) * zeta(order + 1, x);
  return select((order != floor(order)) | (order < 0), kNaN,
                select(order == 0, select(x == 0, kNaN, digamma(x)), value));
}

/// The step for complex-step differentiation. The imaginary part of f(x + i
/// kStep) is kStep times the derivative, without the cancellation of a finite
/// difference.
constexpr double kStep = 1e-30;

/// Evaluates 1 / (b(0) + a(1) / (b(1) + a(2) / ...)) by Lentz's method, at the
/// elements where `wanted` is true. `terms` returns a and b for an index. They
/// may have imaginary parts of about kStep. It stops at the precision of
/// `dtype`.
Expr continuedFraction(const Expr &wanted, DType dtype,
                       function_ref<std::pair<Expr, Expr>(Expr)> terms) {
  constexpr int kMaxTerms = 1'000'000;
  // Each trip takes the whole state through memory.
  constexpr int kTermsPerTrip = 4;
  double tolerance = dtype == DType::Float64 ? 1e-15 : 1e-11;
  // The square of an imaginary part is lost in rounding.
  auto inverse = [](const Expr &x) {
    Expr value = 1 / real(x);
    return isComplex(x.dtype()) ? complex(value, -imag(x) * value * value)
                                : value;
  };
  auto nonzero = [](const Expr &x) {
    return select(abs(real(x)) < 1e-300, 1e-300, x);
  };
  Expr index = wanted.emitter().scalar(0.0, DType::Float64);
  Expr first = nonzero(broadcastTo(terms(index).second, wanted.sizes()));
  Exprs state = wanted.emitter().iterate(
      {wanted, index + 1, first, first, like(first, 0)},
      [](const Exprs &s) { return s[0] & (s[1] < kMaxTerms); },
      [&](const Exprs &s) {
        Expr value = s[2], c = s[3], d = s[4];
        for (int i = 0; i < kTermsPerTrip; ++i) {
          auto [a, b] = terms(s[1] + i);
          c = nonzero(b + a * inverse(c));
          d = inverse(nonzero(b + a * d));
          value = value * c * d;
        }
        Expr change = c * d - 1;
        Expr moves = (abs(real(change)) > tolerance) |
                     (abs(imag(change)) > tolerance * kStep);
        return Exprs{s[0] & moves, s[1] + kTermsPerTrip,
                     select(s[0], value, s[2]), c, d};
      });
  return select(state[0], kNaN, inverse(state[2]));
}

/// Returns the logarithm of x^a exp(-x) / Gamma(a + 1). Where `x` is near a
/// large `a` its terms nearly cancel, so Stirling's formula is used to cancel
/// them analytically.
Expr logGammaFactor(const Expr &a, const Expr &x) {
  Expr t = (x - a) / a;
  return select((a >= kShift) & (abs(t) < 0.5),
                a * (log1p(t) - t) - log(2 * pi * a) / 2 - stirlingRest(a),
                a * log(x) - x - logGamma(a + 1));
}

/// One tail, at `x`, of the gamma distribution of shape `a`: whichever of the
/// two has the continued fraction that converges quickly.
class GammaTail {
public:
  /// The results will be rounded to `dtype`.
  GammaTail(const Expr &a, const Expr &x, DType dtype)
      : dtype(dtype), a(a), x(x), isLower(x < a + kCrossover),
        logFactor(logGammaFactor(a, x)) {}

  /// Returns the regularized lower incomplete gamma function, or its
  /// complement.
  Expr share(bool complement) const {
    Expr tail = select(isAbove(kLogUnderflow),
                       exp(logFactor) * select(isLower, 1, a) * fraction(a), 0);
    Expr value = select(complement ? ~isLower : isLower, tail, 1 - tail);
    // Where `a` and `x` are both infinite, TensorFlow gives 0 for the function
    // and for its complement.
    value = select((a == kInfinity) & (x == kInfinity), 0, value);
    return complement ? select(isValid(), value, kNaN) : inDomain(value);
  }

  /// Returns the derivative of the lower function with respect to `a`.
  Expr slope() const {
    return inDomain(
        select(isAbove(kLogUnderflow), exp(logFactor) * scaledSlope(), 0));
  }

  /// Returns the derivative of a sample with respect to `a`, at a fixed
  /// quantile. As in TensorFlow, it is 0 where the density is too small for
  /// the dtype.
  Expr sampleSlope() const {
    Expr isDense = logFactor + log(a) > -std::log(largestFinite(dtype));
    return inDomain(select(isDense, -scaledSlope() * x / a, 0));
  }

private:
  /// The lower tail is used for x < a + kCrossover. With 1 here, the first step
  /// of its continued fraction would cancel.
  static constexpr double kCrossover = 0.75;
  static constexpr double kLogUnderflow = -750;

  Expr isValid() const { return (a > 0) & (x >= 0); }
  Expr isAbove(double bound) const { return isValid() & (logFactor > bound); }
  Expr inDomain(const Expr &value) const {
    return select(x == 0, 0, select(isValid(), value, kNaN));
  }

  /// Returns the lower tail divided by exp(logFactor), or the upper tail
  /// divided by `a` times that.
  Expr fraction(const Expr &shape) const {
    Expr y = convert(x, shape.dtype());
    return continuedFraction(isAbove(kLogUnderflow), dtype, [&](Expr index) {
      Expr n = convert(index, shape.dtype());
      Expr half = convert(floor(index / 2), shape.dtype());
      Expr odd = select(index == 1, -1, -(shape + half));
      return std::pair(select(isLower, select(isEven(index), half, odd) * y,
                              n * (shape - n)),
                       select(isLower, select(index == 0, 1, shape + n),
                              y - shape + (2 * n + 1)));
    });
  }

  /// Returns `slope` divided by exp(logFactor).
  Expr scaledSlope() const {
    Expr stepped = fraction(complex(a, like(a, kStep)));
    Expr ofProduct =
        real(stepped) * (log(x) - digamma(a + 1)) + imag(stepped) / kStep;
    return select(isLower, ofProduct, -(a * ofProduct + real(stepped)));
  }

  DType dtype;
  Expr a, x, isLower, logFactor;
};

Expr incompleteBeta(Expr a, Expr b, Expr x) {
  for (const Expr &input : {a, b, x})
    require(input.rank() == 0 || input.sizes() == (a + b + x).sizes(),
            "its inputs must be scalars or have one shape");
  Expr valid = (a > 0) & (b > 0) & (x >= 0) & (x <= 1);
  // The continued fraction converges quickly below the mean. Above it, I(x; a,
  // b) = 1 - I(1 - x; b, a) is used.
  Expr flipped = x > (a + 1) / (a + b + 2);
  Expr p = select(flipped, b, a);
  Expr q = select(flipped, a, b);
  Expr y = select(flipped, 1 - x, x);
  Expr fraction = continuedFraction(valid, DType::Float64, [&](Expr n) {
    Expr m = floor(n / 2);
    Expr ratio = select(isEven(n), m / (p + (n - 1)) * ((q - m) / (p + n)),
                        -(p + m) / (p + (n - 1)) * ((p + q + m) / (p + n)));
    return std::pair(ratio * y, like(y, 1));
  });
  Expr part = exp(a * log(x) + b * log1p(-x) + logGamma(a + b) -
                  logGamma(p + 1) - logGamma(q)) *
              fraction;
  Expr value =
      select(x == 0, 0, select(x == 1, 1, select(flipped, 1 - part, part)));
  return select(valid, value, kNaN);
}

template <typename... Inputs>
void addInFloat64(RuleTable &ops, StringRef name, Expr (*function)(Inputs...)) {
  ops.add(name, [=](Node &n) {
    int64_t next = 0;
    std::tuple<Inputs...> inputs{Inputs(convert(n[next++], DType::Float64))...};
    return convert(std::apply(function, inputs), n[0].dtype());
  });
}

} // namespace

void addGammaRules(RuleTable &ops) {
  addInFloat64(ops, "Lgamma", logGamma);
  addInFloat64(ops, "Digamma", digamma);
  addInFloat64(ops, "Polygamma", polygamma);
  addInFloat64(ops, "Zeta", zeta);
  addInFloat64(ops, "Betainc", incompleteBeta);

  ops.add("Igamma Igammac IgammaGradA RandomGammaGrad", [](Node &n) {
    DType dtype = n[0].dtype();
    GammaTail tail(convert(n[0], DType::Float64), convert(n[1], DType::Float64),
                   dtype);
    if (n.name() == "IgammaGradA")
      return convert(tail.slope(), dtype);
    if (n.name() == "RandomGammaGrad")
      return convert(tail.sampleSlope(), dtype);
    return convert(tail.share(/*complement=*/n.name() == "Igammac"), dtype);
  });
}

} // namespace statelift::lowering
