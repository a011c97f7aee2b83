// The front end of speech models: spectrograms, and their mel-frequency
// cepstral coefficients. TensorFlow computes both in float64. That shows in the
// quiet frequencies beside a loud one, which the logarithm then magnifies.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Fourier.h"
#include "Lowering/Rules/Operands.h"

#include <numbers>

namespace statelift::lowering {
namespace {

using std::numbers::pi;

Expr spectrogram(Node &n) {
  Expr audio = n.tensor(0, 2);
  int64_t window = n.intAttr("window_size");
  int64_t stride = n.intAttr("stride");
  bool isSquared = n.flag("magnitude_squared");
  require(1 < window && window <= INT32_MAX && 0 < stride &&
              stride <= INT32_MAX,
          "its window must be from 2, and its stride from 1, to 2^31 - 1");
  auto length = static_cast<int64_t>(llvm::PowerOf2Ceil(window));
  if (audio.extent(0) < window)
    return n.emit.zeros({audio.extent(1), 0, length / 2 + 1}, DType::Float32);

  Sizes grid{floorDiv(audio.extent(0) - window, stride) + 1, window};
  Expr frames = take(transpose(audio, {1, 0}),
                     n.emit.iota(grid, 0, DType::Int64) * stride +
                         n.emit.iota(grid, 1, DType::Int64),
                     1);
  Expr hann = 0.5 - 0.5 * cos(n.emit.iota(window, 0, DType::Float64) *
                              (2 * pi / window));
  Expr spectrum = halfSpectrum(padAxis(convert(frames, DType::Float64) * hann,
                                       0, -1, 0, length - window),
                               DType::Complex128, length);
  Expr power =
      convert(square(real(spectrum)) + square(imag(spectrum)), DType::Float32);
  return isSquared ? power : sqrt(power);
}

Expr toMels(const Expr &hertz) { return 1127 * log1p(hertz / 700); }

/// Returns the weight of each frequency in each of `bands` triangles, whose
/// corners are evenly spaced in mels from `lowest` to `highest`.
Expr melFilters(const Expr &hertz, double lowest, double highest,
                int64_t bands) {
  Emitter &emit = hertz.emitter();
  Expr low = toMels(emit.scalar(lowest, DType::Float64));
  Expr high = toMels(emit.scalar(highest, DType::Float64));
  Expr places = (toMels(hertz) - low) / (high - low) * (bands + 1);
  Expr peaks = emit.iota(bands, 0, DType::Float64) + 1;
  return max(1 - abs(expandDims(places, 1) - peaks), 0);
}

/// Returns the matrix of the first `count` terms of the DCT-II.
Expr cosineBasis(Emitter &emit, int64_t length, int64_t count) {
  Expr places = emit.iota({length, count}, 0, DType::Float64) + 0.5;
  Expr terms = emit.iota({length, count}, 1, DType::Float64);
  return std::sqrt(2.0 / length) * cos(places * terms * (pi / length));
}

Expr cepstra(Node &n) {
  Expr power = n.tensor(0, 3);
  Expr rate = n.tensor(1, kScalar);
  double lowest = n.floatAttr("lower_frequency_limit");
  double highest = n.floatAttr("upper_frequency_limit");
  int64_t bands = n.intAttr("filterbank_channel_count");
  int64_t count = n.intAttr("dct_coefficient_count");
  Size bins = power.extent(2);
  require(0 <= lowest && lowest < highest,
          "its frequency limits must rise, and not be negative");
  require(1 <= count && count <= bands && bands <= INT32_MAX, "its ", count,
          " coefficients must be at least 1, and at most its ", bands,
          " filterbank channels");
  require(bins >= 2, "its spectrogram must have at least 2 frequencies");
  requireAtRunTime(rate > 0, "the sample rate ", rate, " is not positive");

  Expr hertzPerBin = 0.5 * convert(rate, DType::Float64) / (bins - 1);
  Expr bin = n.emit.iota(bins, 0, DType::Float64);
  Expr last = floor(highest / hertzPerBin);
  Expr isUsed = (bin >= floor(1.5 + lowest / hertzPerBin)) & (bin <= last);
  // No term of these sums is negative, so float32 loses nothing to cancelling.
  Expr energies =
      dot(select(isUsed, sqrt(power), 0),
          convert(melFilters(bin * hertzPerBin, lowest, highest, bands),
                  DType::Float32),
          2, 0);
  constexpr double kLeastEnergy = 1e-12;
  Expr result = dot(log(max(convert(energies, DType::Float64), kLeastEnergy)),
                    cosineBasis(n.emit, bands, count), 2, 0);
  // TensorFlow gives zeros if the spectrogram ends below the upper limit.
  return select(last < bins, convert(result, DType::Float32), 0);
}

} // namespace

void addAudioRules(RuleTable &ops) {
  ops.add("AudioSpectrogram", spectrogram);
  ops.add("Mfcc", cepstra);
}

} // namespace statelift::lowering
