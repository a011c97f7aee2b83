#include "Exec/Kernels/WinogradTiles.h"

#include "Exec/Kernels/Sums.h"

#include <algorithm>
#include <cmath>

namespace statelift::exec::winograd {
namespace {

/// The polynomials are evaluated at 0, ±a, ±b and infinity. These round about a
/// third as much as the usual 1 and 2, and their powers are exact.
constexpr float kA = 0.625;
constexpr float kB = 1.5;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
/// The reciprocals of the Lagrange denominators, which are applied to the
/// outputs so that the filter's transform is as short as it can be.
constexpr float kScale0 = 1 / (kA2 * kB2);
constexpr float kScaleA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kScaleB = 1 / (2 * kB2 * (kB2 - kA2));

/// A tile's inputs may have this many times the energy of its weakest witness.
/// One pixel can then be 128 times as large as another.
constexpr float kMaxEnergyRatio = 1 << 14;

template <typename V, size_t N>
using Line = std::array<V, N>;

template <typename V>
[[gnu::always_inline]] inline Line<V, 6> inputTransform(const Line<V, 6> &d) {
  V evenA = d[4] - kB2 * d[2];
  V oddA = d[3] - kB2 * d[1];
  V evenB = d[4] - kA2 * d[2];
  V oddB = d[3] - kA2 * d[1];
  V first = d[4] - (kA2 + kB2) * d[2];
  V last = d[5] - (kA2 + kB2) * d[3];
  return {first + kA2 * kB2 * d[0], evenA + kA * oddA, evenA - kA * oddA,
          evenB + kB * oddB,        evenB - kB * oddB, last + kA2 * kB2 * d[1]};
}

template <typename V>
[[gnu::always_inline]] inline Line<V, 6> filterTransform(const Line<V, 3> &g) {
  V evenA = g[0] + kA2 * g[2];
  V evenB = g[0] + kB2 * g[2];
  return {g[0],
          evenA + kA * g[1],
          evenA - kA * g[1],
          evenB + kB * g[1],
          evenB - kB * g[1],
          g[2]};
}

template <typename V>
[[gnu::always_inline]] inline Line<V, 4> outputTransform(const Line<V, 6> &m) {
  V evenA = m[1] + m[2];
  V oddA = m[1] - m[2];
  V evenB = m[3] + m[4];
  V oddB = m[3] - m[4];
  return {kScale0 * m[0] + kScaleA * evenA + kScaleB * evenB,
          kScaleA * kA * oddA + kScaleB * kB * oddB,
          kScaleA * kA2 * evenA + kScaleB * kB2 * evenB,
          m[5] + kScaleA * kA * kA2 * oddA + kScaleB * kB * kB2 * oddB};
}

/// Applies `Transform` to the columns of a square that `load` gives, and then
/// to its rows. Passes each result to `store`.
template <size_t In, size_t Out, typename V,
          Line<V, Out> (*Transform)(const Line<V, In> &)>
[[gnu::always_inline]] inline void transformSquare(auto load, auto store) {
  Line<V, In> rows[Out];
#pragma unroll
  for (size_t x = 0; x < In; ++x) {
    Line<V, In> column;
#pragma unroll
    for (size_t y = 0; y < In; ++y) [[clang::always_inline]]
      column[y] = load(y * In + x);
    Line<V, Out> transformed = Transform(column);
#pragma unroll
    for (size_t y = 0; y < Out; ++y)
      rows[y][x] = transformed[y];
  }
#pragma unroll
  for (size_t y = 0; y < Out; ++y) {
    Line<V, Out> transformed = Transform(rows[y]);
#pragma unroll
    for (size_t x = 0; x < Out; ++x) [[clang::always_inline]]
      store(y * Out + x, transformed[x]);
  }
}

using Pixels = std::array<const float *, kPoints>;

[[gnu::always_inline]] inline Pixels
pixelsOf(const Tile &tile, InputBlock block, const float *zeros) {
  Pixels pixels;
  for (int point = 0; point < kPoints; ++point)
    pixels[point] = tile.inputs[point] < 0
                        ? zeros
                        : block.first + tile.inputs[point] * block.stride;
  return pixels;
}

template <int Lanes>
[[gnu::always_inline]] inline void
transformInput(Tile &tile, InputBlock block, const float *zeros, Points to) {
  using V = Vector<float, Lanes>;
  LaneAccess<float, Lanes, false> whole;
  Pixels pixels = pixelsOf(tile, block, zeros);
  // Each window of three holds the third or the fourth input. At the image's
  // edge, the centre of the last window stands in for those.
  std::array<const float *, 4> witnesses;
  for (int i = 0; i < 4; ++i)
    witnesses[i] = pixels[std::min(2 + i / 2, tile.rows) * kInputs +
                          std::min(2 + i % 2, tile.columns)];
  auto addTo = [&](Energies::Lanes &sum, V squares)
                   __attribute__((always_inline)) {
                     whole.store(sum.data(), whole.load(sum.data()) + squares);
                   };
  forEachVector<float, Lanes>(block.count, [&](auto access, int64_t channel) {
    V squares[2] = {};
    transformSquare<kInputs, kInputs, V, inputTransform<V>>(
        [&](size_t point) {
          V value = access.load(pixels[point] + channel);
          squares[point % 2] += value * value;
          return value;
        },
        [&](size_t point, V value) {
          whole.store(to.data + point * to.stride + channel, value);
        });
    addTo(tile.energies.all, squares[0] + squares[1]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      V value = access.load(witnesses[i] + channel);
      addTo(tile.energies.witnesses[i], value * value);
    }
  });
}

[[gnu::always_inline]] inline float sumOf(const Energies::Lanes &lanes) {
#pragma clang fp reassociate(on)
  float sum = 0;
#pragma unroll
  for (float lane : lanes)
    sum += lane;
  return sum;
}

[[gnu::always_inline]] inline bool hasWholeInputs(const Tile &tile,
                                                  const Operands &operands) {
  for (InputBlock block : operands.input)
    for (int64_t pixel : tile.inputs)
      for (int64_t channel = 0; pixel >= 0 && channel < block.count; ++channel)
        if (float value = block.first[pixel * block.stride + channel];
            value != std::trunc(value))
          return false;
  return true;
}

/// Whether the rounding errors of the transforms do no harm to the tile.
[[gnu::always_inline]] inline bool suitsTransforms(const Tile &tile,
                                                   const Operands &operands) {
  float least = INFINITY;
  for (const Energies::Lanes &witness : tile.energies.witnesses)
    least = std::min(least, sumOf(witness));
  float all = sumOf(tile.energies.all);
  return all < INFINITY && all <= kMaxEnergyRatio * least &&
         (all == 0 || !hasWholeInputs(tile, operands));
}

template <typename Outputs>
[[gnu::always_inline]] inline void
convolveDirectly(Outputs &sums, const Tile &tile, const Operands &operands,
                 int64_t column) {
  constexpr int kTaps = kInputs - kOutputs + 1;
  sums.forEach([](auto &sum, int, int) { sum = 0; });
  const float *filter = operands.filter.first + column;
  for (InputBlock block : operands.input) {
    Pixels pixels = pixelsOf(tile, block, operands.zeros);
#pragma nounroll
    for (int tap = 0; tap < kTaps * kTaps; ++tap) {
      const float *const *window = &pixels[tap / kTaps * kInputs + tap % kTaps];
      const float *weights = filter + tap * operands.filter.tapStride;
      for (int64_t channel = 0; channel < block.count; ++channel) {
        auto weight = sums.load(weights + channel * operands.filter.rowStride);
        sums.forEach([&](auto &sum, int output, int) {
          sum +=
              weight *
              window[output / kOutputs * kInputs + output % kOutputs][channel];
        });
      }
    }
    filter += block.count * operands.filter.rowStride;
  }
}

template <int Lanes>
[[gnu::always_inline]] inline void finishTile(const Tile &tile, Points products,
                                              const Operands &operands) {
  using V = Vector<float, Lanes>;
  constexpr int kCount = kOutputs * kOutputs;
  int64_t offsets[kCount];
  for (int output = 0; output < kCount; ++output)
    offsets[output] = tile.out + output / kOutputs * operands.rowStride +
                      output % kOutputs * operands.pixelStride;
  bool isSuited = suitsTransforms(tile, operands);
  int64_t columns = operands.filter.columns;

  forEachVector<float, Lanes>(columns, [&](auto access, int64_t column) {
    constexpr bool kIsRagged = decltype(access)::kIsRagged;
    Sums<float, Lanes, kCount, 1, kIsRagged> sums(columns - column);
    // Zero times a value is NaN just if the value is not finite.
    V zeros[2] = {};
    transformSquare<kInputs, kOutputs, V, outputTransform<V>>(
        [&](size_t point) {
          return access.load(products.data + point * products.stride + column);
        },
        [&](size_t output, V value) {
          sums.values[output][0] = value;
          zeros[output % 2] += 0 * value;
        });
    if (!isSuited || __builtin_reduce_or(zeros[0] != zeros[1])) [[unlikely]]
      convolveDirectly(sums, tile, operands, column);
    if (tile.rows == kOutputs && tile.columns == kOutputs)
      return sums.finish(operands.to, column, offsets);

    V values[kCount];
    sums.forEach([&](V &sum, int output, int) { values[output] = sum; });
    for (int y = 0; y < tile.rows; ++y) {
      for (int x = 0; x < tile.columns; ++x) {
        Sums<float, Lanes, 1, 1, kIsRagged> one(columns - column);
        one.values[0][0] = values[y * kOutputs + x];
        one.finish(operands.to, column, &offsets[y * kOutputs + x]);
      }
    }
  });
  for (int y = 0; y < tile.rows; ++y)
    operands.to.activate({&offsets[y * kOutputs], size_t(tile.columns)},
                         columns);
}

} // namespace

void transformInputs(std::span<Tile> tiles, InputBlock block,
                     const float *zeros, Points to, int64_t rowStride) {
  withRegisters([=]<typename Registers>(Registers) {
    Points next = to;
    for (Tile &tile : tiles) {
      transformInput<Registers::template kLanes<float>>(tile, block, zeros,
                                                        next);
      next.data += rowStride;
    }
  });
}

void transformFilter(FilterBlock block, int64_t rows, Points to,
                     int64_t rowStride) {
  withRegisters([=]<typename Registers>(Registers) {
    constexpr int kLanes = Registers::template kLanes<float>;
    using V = Vector<float, kLanes>;
    LaneAccess<float, kLanes, false> whole;
    for (int64_t row = 0; row < rows; ++row) {
      const float *from = block.first + row * block.rowStride;
      float *into = to.data + row * rowStride;
      forEachVector<float, kLanes>(block.columns, [&](auto access, int64_t i) {
        transformSquare<3, kInputs, V, filterTransform<V>>(
            [&](size_t tap) {
              return access.load(from + tap * block.tapStride + i);
            },
            [&](size_t point, V value) {
              whole.store(into + point * to.stride + i, value);
            });
      });
    }
  });
}

void finishTiles(std::span<const Tile> tiles, Points products,
                 int64_t rowStride, const Operands &operands) {
  withRegisters([=]<typename Registers>(Registers) {
    Points next = products;
    for (const Tile &tile : tiles) {
      finishTile<Registers::template kLanes<float>>(tile, next, operands);
      next.data += rowStride;
    }
  });
}

} // namespace statelift::exec::winograd
