#include "Exec/Kernels/Tiles.h"

#include "Exec/Kernels/Sums.h"

#include <algorithm>

namespace statelift::exec {
namespace {

/// Where the rows of a tile start, and how far its prefetching has come.
template <int Rows>
struct Strip {
  int64_t lhs[Rows], out[Rows];
  const char *ahead;
};

/// If `IsRagged`, the block ends within the tile's only vector.
template <typename T, int Lanes, int Rows, int Vectors, bool IsLanewise,
          bool IsRagged>
[[gnu::always_inline]] inline void runTile(const TermBlock<T> &block,
                                           Strip<Rows> &strip, int64_t column,
                                           const T *rhs) {
  Sums<T, Lanes, Rows, Vectors, IsRagged> sums(block.columns - column);
  const T *lhs[Rows];
#pragma unroll
  for (int row = 0; row < Rows; ++row)
    lhs[row] = block.lhs + strip.lhs[row] + (IsLanewise ? column : 0);
  const char *ahead = strip.ahead;
#pragma unroll 4
  for (int64_t term : std::span(block.lhsTerms, block.depth)) {
    sums.forEach([&](Vector<T, Lanes> &sum, int row, int lane) {
      Vector<T, Lanes> left;
      if constexpr (IsLanewise)
        left = sums.load(lhs[row] + term + lane);
      else
        left = lhs[row][term];
      sum += left * sums.load(rhs + lane);
    });
    rhs += block.rhsStride;
    if constexpr (!IsLanewise) {
      __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
      ahead += block.aheadBytes;
    }
  }
  strip.ahead = ahead;
  if (block.accumulates)
    sums.add(block.to.out + column, strip.out);
  sums.finish(block.to, column, strip.out);
}

/// The kernel for vectors of `Bytes`, with `Vectors` of them across a panel.
template <typename T, int Bytes, int Vectors, bool IsLanewise>
struct Tiling {
  static constexpr int kLanes = Bytes / sizeof(T);
  static constexpr int kWidth = kLanes * Vectors;

  [[gnu::always_inline]] static void run(const TermBlock<T> &block,
                                         std::span<const int64_t> lhsRows,
                                         const int64_t *outRows) {
    const char *ahead = block.ahead;
    auto count = std::ssize(lhsRows);
    for (int64_t row = 0; row < count;) {
      // Two tiles of four rows waste less than one of six and one of two.
      if (int64_t left = count - row; left > 8 || left == 5 || left == 6) {
        runStrip<kTileRows>(block, lhsRows.subspan(row), outRows + row, ahead);
        row += kTileRows;
      } else {
        runStrip<4>(block, lhsRows.subspan(row), outRows + row, ahead);
        row += 4;
      }
    }
  }

  template <int Rows>
  [[gnu::always_inline]] static void
  runStrip(const TermBlock<T> &block, std::span<const int64_t> lhsRows,
           const int64_t *outRows, const char *&ahead) {
    Strip<Rows> strip{.ahead = ahead};
    // With too few rows, the last is computed and stored more than once.
#pragma unroll
    for (size_t row = 0; row < Rows; ++row) {
      strip.lhs[row] = lhsRows[std::min(row, lhsRows.size() - 1)];
      strip.out[row] = outRows[std::min(row, lhsRows.size() - 1)];
    }
    const T *rhs = block.rhs;
    int64_t column = 0;
    for (; column + kWidth <= block.columns; column += kWidth) {
      runTile<T, kLanes, Rows, Vectors, IsLanewise, false>(block, strip, column,
                                                           rhs);
      rhs += block.panelStride;
    }
    runRest<Rows, Vectors / 2>(block, strip, column, rhs);
    ahead = strip.ahead;
  }

  /// Covers a panel that is not full with ever narrower tiles.
  template <int Rows, int Narrower>
  [[gnu::always_inline]] static void runRest(const TermBlock<T> &block,
                                             Strip<Rows> &strip, int64_t column,
                                             const T *rhs) {
    if constexpr (Narrower > 0) {
      int64_t done = 0;
      if (column + Narrower * kLanes <= block.columns) {
        runTile<T, kLanes, Rows, Narrower, IsLanewise, false>(block, strip,
                                                              column, rhs);
        done = Narrower * kLanes;
      }
      runRest<Rows, Narrower / 2>(block, strip, column + done, rhs + done);
    } else if (column < block.columns) {
      runTile<T, kLanes, Rows, 1, IsLanewise, true>(block, strip, column, rhs);
    }
  }
};

/// A tile takes 12 of 16 vector registers, or 24 of 32.
template <typename T, typename Registers, bool IsLanewise>
using TilingOf =
    Tiling<T, Registers::kBytes, Registers::kCount / 8, IsLanewise>;

template <typename T, bool IsLanewise>
TileKernel<T> bestKernel() {
  int64_t width = 0;
  withRegisters([&]<typename Registers>(Registers) {
    width = TilingOf<T, Registers, IsLanewise>::kWidth;
  });
  return {width, [](const TermBlock<T> &block, std::span<const int64_t> lhsRows,
                    const int64_t *outRows) {
            withRegisters([&]<typename Registers>(Registers) {
              TilingOf<T, Registers, IsLanewise>::run(block, lhsRows, outRows);
            });
          }};
}

} // namespace

template <typename T>
TileKernel<T> TileKernel<T>::forHost(bool isLanewise) {
  return isLanewise ? bestKernel<T, true>() : bestKernel<T, false>();
}

template struct TileKernel<float>;
template struct TileKernel<double>;

} // namespace statelift::exec
