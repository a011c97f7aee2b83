// The transforms of Winograd's F(4x4, 3x3), as in Lavin and Gray, "Fast
// algorithms for convolutional neural networks". A tile of 4x4 outputs reads
// 6x6 inputs. Once those and the filter are transformed, each of the 36 points
// is a plain product over the channels: 36 multiplications in place of 144.
//
// The transforms mix all of a tile's inputs into each of its outputs, where
// they cancel but for rounding. So a tile is convolved directly if a NaN or an
// infinity arises in it, or if it holds an input so much larger than those that
// one output reads that its rounding error would swamp that output. So is a
// tile of whole numbers, such as a mask or signs, whose sums a model may
// compare or truncate because they are exact.
#pragma once

#include "Exec/Kernels/Epilogue.h"
#include "Exec/Kernels/Vectors.h"

namespace statelift::exec::winograd {

inline constexpr int kOutputs = 4;
inline constexpr int kInputs = 6;
inline constexpr int kPoints = kInputs * kInputs;
/// Every transformed array has room for a multiple of this many channels.
inline constexpr int64_t kMaxLanes = 16;

/// An array for each point, whose channels are adjacent.
struct Points {
  float *data;
  int64_t stride;
};

/// Sums of the squares of a tile's inputs, not yet added up across the lanes.
struct alignas(kCacheLine) Energies {
  using Lanes = std::array<float, kMaxLanes>;

  Lanes all;
  /// Of four pixels. Each output reads at least one of them.
  std::array<Lanes, 4> witnesses;
};

struct Tile {
  /// The index of each input pixel among all, or -1 for padding.
  std::array<int64_t, kPoints> inputs;
  /// The offset in the result of its first output, and how many rows and
  /// columns of its outputs lie within the image.
  int64_t out;
  int rows, columns;
  Energies energies;
};

/// Adjacent channels of the input.
struct InputBlock {
  const float *first;
  int64_t count;
  /// The distance between pixels.
  int64_t stride;
};

/// Adjacent output channels of the filter, from some input channel on.
struct FilterBlock {
  const float *first;
  int64_t columns;
  /// The distances between input channels, and between taps.
  int64_t rowStride, tapStride;
};

/// Writes each tile's channels `rowStride` after the last tile's, and adds to
/// its energies. `zeros` has at least as many channels as the block.
void transformInputs(std::span<Tile> tiles, InputBlock block,
                     const float *zeros, Points to, int64_t rowStride);

/// Writes each of `rows` input channels `rowStride` after the last.
void transformFilter(FilterBlock block, int64_t rows, Points to,
                     int64_t rowStride);

/// The operands of a whole convolution, for a range of its output channels.
struct Operands {
  std::span<const InputBlock> input;
  const float *zeros;
  FilterBlock filter;
  Destination<float> to;
  /// The distances in the result between pixels, and between rows.
  int64_t pixelStride, rowStride;
};

/// Turns the products of the tiles, `rowStride` apart, into their outputs.
void finishTiles(std::span<const Tile> tiles, Points products,
                 int64_t rowStride, const Operands &operands);

} // namespace statelift::exec::winograd
