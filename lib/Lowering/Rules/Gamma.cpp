// The gamma function and its kin. They are computed in float64 whatever they
// are given, since their formulas cancel.

#include "Lowering/Rules/Families.h"

#include <cmath>
#include <numbers>

namespace statelift::lowering {
namespace {

using std::numbers::pi;

// The asymptotic series start this far along.
constexpr int kShift = 12;
/// B(2k), for k from 1.
constexpr double kBernoulli[] = {1. / 6,  -1. / 30,     1. / 42, -1. / 30,
                                 5. / 66, -691. / 2730, 7. / 6};

/// The sum of B(2k) / (weight(2k) z^2k).
Expr bernoulliSeries(const Expr &z, function_ref<double(double)> weight) {
  std::vector<double> coefficients;
  for (size_t k = std::size(kBernoulli); k > 0; --k)
    coefficients.push_back(kBernoulli[k - 1] /
                           weight(2.0 * static_cast<double>(k)));
  return polynomial(1 / square(z), coefficients) / square(z);
}

Expr isPole(const Expr &x) { return (x <= 0) & (x == floor(x)); }

Expr logGamma(Expr x) {
  Expr y = select(x < 0, 1 - x, x);
  Expr product = like(y, 1);
  for (int i = 0; i < kShift; ++i)
    product = product * (y + i);
  Expr z = select(y < kShift, y + kShift, y);
  Expr value = (z - 0.5) * log(z) - z + std::log(2 * pi) / 2 +
               z * bernoulliSeries(z, [](double n) { return n * (n - 1); }) -
               select(y < kShift, log(product), 0);
  value = select(x < 0, log(pi / abs(sin(pi * (x - round(x))))) - value, value);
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
  return select(isPole(x), kNaN,
                select(x < 0, value - pi / tan(pi * (x - round(x))), value));
}

/// Hurwitz's: some terms of its sum, then Euler and Maclaurin's formula.
Expr zeta(Expr s, Expr q) {
  Expr zero = like(s + q, 0);
  auto isNear = [&](const Exprs &state) {
    return (state[0] < kShift + min(s, 100)) & (state[0] > -1e6);
  };
  Exprs head =
      s.emitter().iterate({q + zero, zero}, isNear, [&](const Exprs &state) {
        Expr near = isNear(state);
        return Exprs{select(near, state[0] + 1, state[0]),
                     select(near, state[1] + pow(state[0], -s), state[1])};
      });
  Expr z = head[0];
  Expr tail = z / (s - 1) + 0.5;
  Expr factor = s / (2 * z);
  for (int k = 1; k <= std::ssize(kBernoulli); ++k) {
    tail = tail + factor * kBernoulli[k - 1];
    factor = factor * (s + (2 * k - 1)) * (s + 2 * k) /
             (square(z) * ((2 * k + 1) * (2 * k + 2)));
  }
  Expr value = head[1] + select(pow(z, -s) == 0, 0, pow(z, -s) * tail);
  value =
      select(isPole(q), select(s % 2 == 0, like(value, kInfinity), kNaN),
             select((q <= 0) & ((s != floor(s)) | (q <= -1e6)), kNaN, value));
  return select(s == 1, kInfinity, select(s < 1, kNaN, value));
}

Expr polygamma(Expr order, Expr x) {
  Expr value = select(order % 2 == 0, like(order, -1), 1) *
               exp(logGamma(order + 1)) * zeta(order + 1, x);
  return select((order != floor(order)) | (order < 0), kNaN,
                select(order == 0, digamma(x), value));
}

/// 1 / (b(0) + a(1) / (b(1) + a(2) / ...)), by Lentz's method, where `wanted`.
/// `terms` gives a and b for an index.
Expr continuedFraction(const Expr &wanted,
                       function_ref<std::pair<Expr, Expr>(Expr)> terms) {
  constexpr int kMaxTerms = 1'000'000;
  auto nonzero = [](const Expr &x) {
    return select(abs(x) < 1e-300, 1e-300, x);
  };
  Expr index = wanted.emitter().scalar(0.0, DType::Float64);
  Expr first = nonzero(broadcastTo(terms(index).second, wanted.shape()));
  Exprs state = wanted.emitter().iterate(
      {wanted, index + 1, first, first, like(first, 0)},
      [](const Exprs &s) { return s[0] & (s[1] < kMaxTerms); },
      [&](const Exprs &s) {
        auto [a, b] = terms(s[1]);
        Expr c = nonzero(b + a / s[3]);
        Expr d = 1 / nonzero(b + a * s[4]);
        return Exprs{s[0] & (abs(c * d - 1) > 1e-15), s[1] + 1,
                     select(s[0], s[2] * c * d, s[2]), c, d};
      });
  return select(state[0], kNaN, 1 / state[2]);
}

/// The regularized incomplete gamma function, or its complement.
Expr incompleteGamma(const Expr &a, const Expr &x, bool complement) {
  Expr valid = (a > 0) & (x > 0) & isFinite(x) & isFinite(a);
  Expr isLower = x < a + 1;
  Expr fraction = continuedFraction(valid, [&](Expr n) {
    Expr half = floor(n / 2);
    return std::pair(
        select(isLower, select(n % 2 == 0, half, -(a + half)) * x, n * (a - n)),
        select(isLower, a + n, x + 2 * n + 1 - a));
  });
  Expr part = exp(a * log(x) - x - logGamma(a)) * fraction;
  Expr value = select(complement ? ~isLower : isLower, part, 1 - part);
  value = select(x == kInfinity, complement ? 0 : 1,
                 select(x == 0, complement ? 1 : 0, value));
  return select(~((a > 0) & (x >= 0)) & (complement ? like(valid, 1) : x != 0),
                kNaN, value);
}

/// Its derivative by `a`, from five-point differences, which float64 makes good
/// to some ten digits. They are taken of whichever tail is the smaller.
Expr incompleteGammaSlope(Expr a, Expr x) {
  Expr step = 1e-3 * min(a, sqrt(a)) / (1 + abs(log(x / a)) * min(a, sqrt(a)));
  Expr near = stack({a - 2 * step, a - step, a + step, a + 2 * step}, 0);
  Expr tail = select(x > a, -incompleteGamma(near, x, /*complement=*/true),
                     incompleteGamma(near, x, /*complement=*/false));
  return select(x == 0, 0,
                (at(tail, 0) - at(tail, 3) + 8 * (at(tail, 2) - at(tail, 1))) /
                    (12 * step));
}

/// How a gamma sample moves with `a`, if its quantile stays.
Expr gammaSampleSlope(Expr a, Expr x) {
  Expr density = exp((a - 1) * log(x) - x - logGamma(a));
  return select(x == 0, 0, -incompleteGammaSlope(a, x) / density);
}

Expr incompleteBeta(Expr a, Expr b, Expr x) {
  Expr valid = (a > 0) & (b > 0) & (x >= 0) & (x <= 1);
  // The fraction converges quickly below the mean. Above it, symmetry serves.
  Expr flipped = x > (a + 1) / (a + b + 2);
  Expr p = select(flipped, b, a);
  Expr q = select(flipped, a, b);
  Expr y = select(flipped, 1 - x, x);
  Expr fraction = continuedFraction(valid, [&](Expr n) {
    Expr m = floor(n / 2);
    Expr top = select(n % 2 == 0, m * (q - m), -(p + m) * (p + q + m));
    return std::pair(top * y / ((p + n - 1) * (p + n)), like(y, 1));
  });
  Expr part = exp(a * log(x) + b * log1p(-x) + logGamma(a + b) - logGamma(a) -
                  logGamma(b)) *
              fraction / p;
  return select(valid, select(flipped, 1 - part, part), kNaN);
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
  addInFloat64(ops, "IgammaGradA", incompleteGammaSlope);
  addInFloat64(ops, "RandomGammaGrad", gammaSampleSlope);
  addInFloat64(ops, "Zeta", zeta);
  addInFloat64(ops, "Betainc", incompleteBeta);
  addInFloat64(
      ops, "Igamma",
      +[](Expr a, Expr x) { return incompleteGamma(a, x, false); });
  addInFloat64(
      ops, "Igammac",
      +[](Expr a, Expr x) { return incompleteGamma(a, x, true); });
}

} // namespace statelift::lowering
