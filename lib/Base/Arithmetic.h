// Integer helpers for the layers that do without LLVM's.
#pragma once

#include <concepts>
#include <cstdint>

namespace statelift {

/// Rounds the quotient up. Neither operand may be negative.
template <std::integral T>
constexpr T divideRoundingUp(T dividend, std::type_identity_t<T> divisor) {
  return dividend / divisor + (dividend % divisor != 0);
}

/// Returns UINT64_MAX if the sum would overflow.
constexpr uint64_t saturatingSum(uint64_t a, uint64_t b) {
  return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

} // namespace statelift
