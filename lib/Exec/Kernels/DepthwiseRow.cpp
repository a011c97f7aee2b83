#include "Exec/Kernels/DepthwiseRow.h"

#include "Exec/Kernels/Sums.h"

namespace statelift::exec {
namespace {

template <int Lanes, int Taps, int Stride, int Pixels, int Vectors,
          bool IsRagged>
[[gnu::always_inline]] inline void runTile(const DepthwiseRow &row, int64_t x,
                                           int64_t channel,
                                           const int64_t *outPixels) {
  using Value = Vector<float, Lanes>;
  Sums<float, Lanes, Pixels, Vectors, IsRagged> sums(row.endChannel - channel);
  const float *const *inputs = row.inputs + x * Stride;
  const float *filter = row.filter + channel;
  for (int64_t y = row.window.y.taps; y > 0; --y, inputs += row.inputsPerRow) {
    Value weights[Taps][Vectors];
#pragma unroll
    for (int tap = 0; tap < Taps; ++tap, filter += row.channels)
#pragma unroll
      for (int v = 0; v < Vectors; ++v)
        weights[tap][v] = sums.load(filter + v * Lanes);
#pragma unroll
    for (int column = 0; column < (Pixels - 1) * Stride + Taps; ++column) {
#pragma unroll
      for (int v = 0; v < Vectors; ++v) {
        Value input = sums.load(inputs[column] + channel + v * Lanes);
#pragma unroll
        for (int pixel = 0; pixel < Pixels; ++pixel)
          if (int tap = column - pixel * Stride; 0 <= tap && tap < Taps)
            sums.values[pixel][v] += input * weights[tap][v];
      }
    }
  }
  sums.finish(row.to, channel, outPixels);
}

/// Runs the tiles of `Pixels` from `first` up to `end`.
template <int Taps, int Stride, int Pixels>
void runTiles(const DepthwiseRow &row, int64_t first, int64_t end) {
  if (first == end)
    return;
  withRegisters([&row, first, end]<typename Registers>(Registers) {
    constexpr int kLanes = Registers::template kLanes<float>;
    constexpr int kVectors =
        2 * (Pixels + Taps + 2) <= Registers::kCount ? 2 : 1;
    for (int64_t x = first; x < end; x += Pixels) {
      int64_t outPixels[Pixels];
#pragma unroll
      for (int pixel = 0; pixel < Pixels; ++pixel)
        outPixels[pixel] = (x + pixel) * row.channels;
      int64_t channel = row.firstChannel;
      for (; channel + kVectors * kLanes <= row.endChannel;
           channel += kVectors * kLanes)
        runTile<kLanes, Taps, Stride, Pixels, kVectors, false>(row, x, channel,
                                                               outPixels);
      for (; channel < row.endChannel; channel += kLanes)
        runTile<kLanes, Taps, Stride, Pixels, 1, true>(row, x, channel,
                                                       outPixels);
    }
  });
}

/// Tiles of seven pixels fill the rows of most networks, whose images are
/// halved down from 224. With tiles of five and four, they fill any row of
/// seven or more.
template <int Taps, int Stride>
void runRow(const DepthwiseRow &row) {
  // For each remainder after sevens, the numbers of fives and of fours.
  constexpr std::pair<int64_t, int64_t> kEnds[] = {
      {0, 0}, {0, 2}, {1, 1}, {2, 0}, {0, 1}, {1, 0}, {1, 2}};
  auto [fives, fours] = kEnds[row.pixels % 7];
  int64_t sevensEnd = row.pixels - 5 * fives - 4 * fours;
  if (sevensEnd < 0) {
    sevensEnd = fours = 0;
    fives = row.pixels / 5;
  }
  int64_t fivesEnd = sevensEnd + 5 * fives;
  int64_t foursEnd = fivesEnd + 4 * fours;
  runTiles<Taps, Stride, 7>(row, 0, sevensEnd);
  runTiles<Taps, Stride, 5>(row, sevensEnd, fivesEnd);
  runTiles<Taps, Stride, 4>(row, fivesEnd, foursEnd);
  runTiles<Taps, Stride, 1>(row, foursEnd, row.pixels);
}

} // namespace

void runDepthwiseRow(const DepthwiseRow &row) {
  using Kernel = void (*)(const DepthwiseRow &);
  constexpr Kernel kKernels[][2] = {{runRow<3, 1>, runRow<3, 2>},
                                    {runRow<5, 1>, runRow<5, 2>},
                                    {runRow<7, 1>, runRow<7, 2>}};
  kKernels[(row.window.x.taps - 3) / 2][row.window.x.stride - 1](row);
}

} // namespace statelift::exec
