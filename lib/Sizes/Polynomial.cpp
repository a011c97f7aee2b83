#include "Sizes/Polynomial.h"

namespace statelift {
namespace {

constexpr size_t kMaxTerms = 64;
constexpr size_t kMaxDegree = 16;
/// This leaves room to negate a coefficient, and to add two.
constexpr int64_t kMaxCoefficient = int64_t{1} << 61;

bool addTerm(Polynomial &polynomial, const Monomial &monomial,
             __int128 coefficient) {
  __int128 total = polynomial[monomial] + coefficient;
  if (total == 0)
    polynomial.erase(monomial);
  else
    polynomial[monomial] = static_cast<int64_t>(total);
  return -kMaxCoefficient <= total && total <= kMaxCoefficient &&
         polynomial.size() <= kMaxTerms && monomial.size() <= kMaxDegree;
}

} // namespace

Polynomial constantPolynomial(int64_t value) {
  return value == 0 ? Polynomial() : Polynomial{{Monomial(), value}};
}

int64_t constantTermOf(const Polynomial &polynomial) {
  auto found = polynomial.find({});
  return found == polynomial.end() ? 0 : found->second;
}

std::optional<Polynomial> sumOf(Polynomial a, const Polynomial &b) {
  // Either may be a constant that is too large already.
  if (!addTerm(a, {}, 0))
    return std::nullopt;
  for (const auto &[monomial, coefficient] : b)
    if (!addTerm(a, monomial, coefficient))
      return std::nullopt;
  return a;
}

std::optional<Polynomial> productOf(const Polynomial &a, const Polynomial &b) {
  Polynomial product;
  for (const auto &[left, leftCoefficient] : a)
    for (const auto &[right, rightCoefficient] : b) {
      Monomial both;
      std::ranges::merge(left, right, std::back_inserter(both));
      if (!addTerm(product, both, __int128{leftCoefficient} * rightCoefficient))
        return std::nullopt;
    }
  return product;
}

std::optional<Polynomial> exactQuotientOf(Polynomial dividend,
                                          const Polynomial &divisor) {
  const auto &[leading, leadingCoefficient] = *divisor.rbegin();
  Polynomial quotient;
  while (!dividend.empty()) {
    const auto &[monomial, coefficient] = *dividend.rbegin();
    if (coefficient < -kMaxCoefficient ||
        coefficient % leadingCoefficient != 0 ||
        !std::ranges::includes(monomial, leading))
      return std::nullopt;
    Monomial rest;
    std::ranges::set_difference(monomial, leading, std::back_inserter(rest));
    int64_t factor = coefficient / leadingCoefficient;
    std::optional<Polynomial> taken = productOf({{rest, -factor}}, divisor);
    if (taken)
      taken = sumOf(std::move(dividend), *taken);
    if (!taken || !addTerm(quotient, rest, factor))
      return std::nullopt;
    dividend = std::move(*taken);
  }
  return quotient;
}

} // namespace statelift
