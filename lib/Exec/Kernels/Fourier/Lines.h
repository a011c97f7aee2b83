// The lines that are transformed, and the copies between them and the layouts
// that the transforms work in.
#pragma once

#include <complex>
#include <cstdint>

namespace statelift::exec {

/// How a line of complex elements is stored.
enum class LineForm : uint8_t {
  Complex,
  /// Only the real parts.
  Real,
  /// The first `length / 2 + 1` elements of a real signal's spectrum. Its zero
  /// and Nyquist frequencies are exactly real, even beside a NaN.
  HalfSpectrum
};

/// The lines along the middle axis of a dense array of three.
template <typename Real>
struct Lines {
  using Complex = std::complex<Real>;

  /// Copies `count` lines, from `first` on, into the lanes of Stockham's
  /// vectors.
  void toLanes(int64_t first, int64_t count, Real *vectors) const;
  /// Copies them back. It may change `vectors`.
  void fromLanes(int64_t first, int64_t count, Real *vectors) const;

  void toRow(int64_t line, Complex *row) const;
  void fromRow(int64_t line, const Complex *row) const;

  bool areRows() const { return inner == 1 && form == LineForm::Complex; }
  /// The number of stored elements in a line, and of reals in one of those.
  int64_t size() const {
    return form == LineForm::HalfSpectrum ? length / 2 + 1 : length;
  }
  int64_t parts() const { return form == LineForm::Real ? 1 : 2; }
  Real *start(int64_t line) const {
    int64_t column = inner == 1 ? 0 : line % inner;
    return data + ((line - column) * size() + column) * parts();
  }

  Real *data;
  int64_t length;
  /// It is 1 unless the form is Complex.
  int64_t inner = 1;
  LineForm form = LineForm::Complex;
  /// What is written is first multiplied by this.
  Real factor = 1;
};

} // namespace statelift::exec
