// Arithmetic that is written once for real and complex elements.
#pragma once

#include <complex>

namespace statelift::exec {

template <typename T>
using RealOf = decltype(std::real(T()));

template <typename T>
inline constexpr bool kIsComplex = !std::is_same_v<T, RealOf<T>>;

/// Unlike std::conj, this leaves a real number real.
template <typename T>
[[gnu::always_inline]] inline T conjugate(T x) {
  if constexpr (kIsComplex<T>)
    return std::conj(x);
  return x;
}

/// The plain product. The operator has a slow path that recovers infinities.
template <typename T>
[[gnu::always_inline]] inline T times(T a, T b) {
  if constexpr (kIsComplex<T>)
    return {a.real() * b.real() - a.imag() * b.imag(),
            a.real() * b.imag() + a.imag() * b.real()};
  else
    return a * b;
}

} // namespace statelift::exec
