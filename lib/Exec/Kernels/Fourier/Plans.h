// Fourier transforms of any length, in two layers that each reduce a length to
// those of the layer below. The length alone decides the steps, so a line's
// result does not depend on the other lines, or on the threads. No inverse is
// divided by its length.
#pragma once

#include "Exec/Kernels/Fourier/Lines.h"
#include "Exec/Kernels/Fourier/Stockham.h"

namespace statelift::exec {

/// For a length with small factors. A long line is taken as a matrix, whose
/// columns are transformed, and then its rows.
template <typename Real>
class SmoothPlan {
public:
  SmoothPlan(int64_t length, bool isInverse);

  int64_t length() const { return down.length * across.length; }
  bool isLong() const { return across.length > 1; }

  /// Long lines must be rows. `from` and `to` may be the same.
  void run(const Lines<Real> &from, const Lines<Real> &to, int64_t count,
           int threads) const;

private:
  Stockham<Real> down, across;
  std::vector<std::complex<Real>> twiddles;
};

/// For any length. With a large prime factor, it is Bluestein's convolution
/// with a chirp, by two transforms of a length with small factors.
template <typename Real>
class FourierPlan {
public:
  FourierPlan(int64_t length, bool isInverse);

  void run(const Lines<Real> &from, const Lines<Real> &to, int64_t count,
           int threads) const;

  int64_t length;

private:
  using Complex = std::complex<Real>;

  /// Transforms in place rows that have room for `smooth`'s length.
  void runOnRows(Complex *rows, int64_t count, int threads) const;

  SmoothPlan<Real> smooth;
  /// These are empty if the length has only small factors.
  std::vector<Complex> chirp, filter;
};

} // namespace statelift::exec
