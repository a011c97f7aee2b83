// The normal form of a formula: a polynomial with integer coefficients. Its
// variables are atoms, which SizeSpace numbers.
#pragma once

#include "Text/Llvm.h"

#include <map>

namespace statelift {

/// The atoms that are multiplied, in order and with repeats. The constant term
/// has none.
using Monomial = SmallVector<unsigned, 2>;

/// Orders monomials by degree, and then by their atoms. Multiplication keeps
/// this order, which long division relies on.
struct ByDegree {
  bool operator()(const Monomial &a, const Monomial &b) const {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  }
};

/// No coefficient is zero.
using Polynomial = std::map<Monomial, int64_t, ByDegree>;

Polynomial constantPolynomial(int64_t value);
int64_t constantTermOf(const Polynomial &polynomial);

// Each returns no polynomial if a coefficient overflows, or if the result has
// more terms than it is worth working with.
std::optional<Polynomial> sumOf(Polynomial a, const Polynomial &b);
std::optional<Polynomial> productOf(const Polynomial &a, const Polynomial &b);

/// Returns the quotient, if the division leaves no remainder.
std::optional<Polynomial> exactQuotientOf(Polynomial dividend,
                                          const Polynomial &divisor);

} // namespace statelift
