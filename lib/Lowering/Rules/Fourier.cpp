#include "Lowering/Rules/Fourier.h"

#include "Lowering/Builder/Library.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

Expr transformAxes(Expr x, int64_t first, int64_t end, bool inverse) {
  for (int64_t axis = first; axis < end; ++axis)
    x = fourier(x, axis, inverse);
  return x;
}

/// Crops the last axes of `x` to `sizes`. An empty axis is filled with zeros.
Expr fit(Expr x, Dims sizes) {
  for (int64_t i = 0; i < std::ssize(sizes); ++i) {
    int64_t axis = i - std::ssize(sizes);
    require(x.extent(axis) >= sizes[i] || x.extent(axis) == 0, "axis ",
            x.axis(axis), " of its input has ", x.extent(axis),
            " elements, but its fft_length needs ", sizes[i],
            "; pad the input");
    x = padAxis(x, 0, axis, 0, Sizes{sizes[i]}.product() - x.extent(axis));
  }
  return x;
}

Shape lengthsOf(Node &n, int64_t rank) {
  requireShapes(n, 1, rank);
  return n.integers(1);
}

/// The spectrum of real numbers is symmetric, so half of its last axis is kept.
int64_t halfOf(int64_t length) { return length == 0 ? 0 : length / 2 + 1; }

/// Zeroes the imaginary parts of the zero and Nyquist frequencies. Those are
/// exactly real, even where the transform has produced NaN or a negative zero.
Expr withRealEnds(const Expr &half, int64_t length) {
  Expr frequency = half.emitter().iota(half.extent(-1), 0, DType::Int64);
  Expr isEnd = (frequency == 0) | (2 * frequency == length);
  return complex(real(half), select(isEnd, 0, imag(half)));
}

/// Transforms the last axis between a real signal and half of its spectrum.
Expr realByLibrary(const Expr &x, DType dtype, int64_t length) {
  Type type =
      x.emitter().type(dtype, joinSizes({x.sizes().dropBack(), length}));
  return callLibrary<library::FourierOp>({type}, x, x.axis(-1),
                                         /*inverse=*/isComplex(x.dtype()))[0];
}

Expr realForward(Node &n, int64_t rank) {
  Shape lengths = lengthsOf(n, rank);
  return transformAxes(
      halfSpectrum(fit(n[0], lengths), n.resultDType(), lengths.back()), -rank,
      -1, false);
}

Expr realInverse(Node &n, int64_t rank) {
  Shape sizes = lengthsOf(n, rank);
  int64_t length = std::exchange(sizes.back(), halfOf(sizes.back()));
  Expr half = transformAxes(fit(n[0], sizes), -rank, -1, true);
  if (isComplex(half.dtype()) && suitsLibrary(half))
    return realByLibrary(half, partOf(half.dtype()), length);
  half = withRealEnds(half, length);
  if (length > 2)
    half = concat({half, conj(reverse(sliceAxis(half, -1, 1, (length + 1) / 2),
                                      half.axis(-1)))},
                  -1);
  return real(fourier(half, -1, true));
}

} // namespace

Expr halfSpectrum(const Expr &signal, DType dtype, int64_t length) {
  if (isComplex(dtype) && suitsLibrary(convert(signal, dtype)))
    return realByLibrary(convert(signal, partOf(dtype)), dtype, halfOf(length));
  Expr spectrum = fourier(convert(signal, dtype), -1, false);
  return withRealEnds(sliceAxis(spectrum, -1, 0, halfOf(length)), length);
}

void addFourierRules(RuleTable &ops) {
  for (int64_t rank : {1, 2, 3}) {
    std::string name = rank == 1 ? "FFT" : text("FFT", rank, "D");
    ops.add(name,
            [=](Node &n) { return transformAxes(n[0], -rank, 0, false); });
    ops.add("I" + name,
            [=](Node &n) { return transformAxes(n[0], -rank, 0, true); });
    ops.add("R" + name, [=](Node &n) { return realForward(n, rank); });
    ops.add("IR" + name, [=](Node &n) { return realInverse(n, rank); });
  }
}

} // namespace statelift::lowering
