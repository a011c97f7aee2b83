// Stockham's form of the fast Fourier transform, on as many lines at once as a
// vector has lanes. No lane meets another, so any length fills the vectors.
#pragma once

#include "Exec/Kernels/Vectors.h"

#include <complex>
#include <optional>
#include <vector>

namespace statelift::exec {

/// Returns exp(-2 pi i k / n), or its inverse. It is exact at each quarter
/// turn.
std::complex<double> rootOfUnity(int64_t k, int64_t n, bool isInverse);

/// Returns the prime factors of `length` from the least up, unless one is too
/// large to be a radix.
std::optional<std::vector<int>> smallFactorsOf(int64_t length);

template <typename Real>
class Stockham {
public:
  /// `length` must have small factors.
  Stockham(int64_t length, bool isInverse);

  static int64_t lanes() { return vectorBytes() / sizeof(Real); }

  /// Transforms `data`, in which an element is a vector of real parts and then
  /// one of imaginary parts. Returns where the result is: there, or in `spare`.
  Real *run(Real *data, Real *spare) const;

  int64_t length;

private:
  bool isInverse;
  std::vector<int> radices;
  std::vector<std::complex<Real>> roots;
};

} // namespace statelift::exec
