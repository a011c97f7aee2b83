// One portable kernel, which is compiled for each width of vector. Everything
// is inlined into the functions that name an instruction set, and every loop
// over a tile is unrolled, so that the tile never leaves its registers.

#include "Exec/Kernels/Tiles.h"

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
class Tile {
public:
  [[gnu::always_inline]] Tile(const TermBlock<T> &block, Strip<Rows> &strip,
                              int64_t column)
      : block(block), strip(strip), column(column) {
    for (int lane = 0; lane < Lanes; ++lane)
      margin[lane] = lane;
    margin -= static_cast<T>(block.columns - column);
  }

  [[gnu::always_inline]] void run(const T *rhs) {
    sumTerms(rhs);
    if (block.accumulates)
      add(block.out);
    for (size_t i = 0; i < block.steps.size(); ++i)
      apply(block.steps[i], block.operands[i]);
    T *out = block.out + column;
    forEach([&](Vector &sum, int row, int lane) {
      if constexpr (IsRagged)
        __builtin_masked_store(__builtin_convertvector(margin < 0, Mask), sum,
                               out + strip.out[row]);
      else
        __builtin_memcpy(out + strip.out[row] + lane, &sum, sizeof sum);
    });
  }

private:
  using Vector [[clang::ext_vector_type(Lanes)]] = T;
  using Mask [[clang::ext_vector_type(Lanes)]] = bool;

  template <typename Visit>
  [[gnu::always_inline]] void forEach(Visit visit) {
#pragma unroll
    for (int row = 0; row < Rows; ++row)
#pragma unroll
      for (int v = 0; v < Vectors; ++v) [[clang::always_inline]]
        visit(sums[row][v], row, v * Lanes);
  }

  [[gnu::always_inline]] void load(Vector &to, const T *from) const {
    if constexpr (IsRagged)
      to = __builtin_masked_load(__builtin_convertvector(margin < 0, Mask),
                                 from, Vector(0));
    else
      __builtin_memcpy(&to, from, sizeof to);
  }

  [[gnu::always_inline]] void sumTerms(const T *rhs) {
    const T *lhs[Rows];
#pragma unroll
    for (int row = 0; row < Rows; ++row)
      lhs[row] = block.lhs + strip.lhs[row] + (IsLanewise ? column : 0);
    const char *ahead = strip.ahead;
#pragma unroll 4
    for (int64_t term : std::span(block.lhsTerms, block.depth)) {
      forEach([&](Vector &sum, int row, int lane) {
        Vector left;
        Vector right;
        if constexpr (IsLanewise)
          load(left, lhs[row] + term + lane);
        else
          left = lhs[row][term];
        load(right, rhs + lane);
        sum += left * right;
      });
      rhs += block.rhsStride;
      if constexpr (!IsLanewise) {
        __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
        ahead += block.aheadBytes;
      }
    }
    strip.ahead = ahead;
  }

  [[gnu::always_inline]] void add(const T *addend) {
    forEach([&](Vector &sum, int row, int lane) {
      Vector other;
      load(other, addend + column + strip.out[row] + lane);
      sum += other;
    });
  }

  [[gnu::always_inline]] void apply(EpilogueStep step, const T *operand) {
    Vector other = static_cast<T>(step.bound);
    switch (step.kind) {
    case EpilogueStep::Kind::Shift:
      return forEach([&](Vector &sum, int, int lane) {
        load(other, operand + column + lane);
        sum += other;
      });
    case EpilogueStep::Kind::Scale:
      return forEach([&](Vector &sum, int, int lane) {
        load(other, operand + column + lane);
        sum *= other;
      });
    case EpilogueStep::Kind::Add:
      return add(operand);
    case EpilogueStep::Kind::AtLeast:
      return forEach(
          [&](Vector &sum, int, int) { sum = sum < other ? other : sum; });
    case EpilogueStep::Kind::AtMost:
      return forEach(
          [&](Vector &sum, int, int) { sum = sum > other ? other : sum; });
    }
  }

  const TermBlock<T> &block;
  Strip<Rows> &strip;
  int64_t column;
  /// Negative in the lanes that are within the block.
  Vector margin;
  Vector sums[Rows][Vectors] = {};
};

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
      Tile<T, kLanes, Rows, Vectors, IsLanewise, false>(block, strip, column)
          .run(rhs);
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
        Tile<T, kLanes, Rows, Narrower, IsLanewise, false>(block, strip, column)
            .run(rhs);
        done = Narrower * kLanes;
      }
      runRest<Rows, Narrower / 2>(block, strip, column + done, rhs + done);
    } else if (column < block.columns) {
      Tile<T, kLanes, Rows, 1, IsLanewise, true>(block, strip, column).run(rhs);
    }
  }
};

#if defined(__x86_64__)
template <typename Tiling, typename... Arguments>
[[gnu::target("avx512f")]] void runWithAvx512(Arguments... arguments) {
  Tiling::run(arguments...);
}

template <typename Tiling, typename... Arguments>
[[gnu::target("avx2,fma")]] void runWithAvx2(Arguments... arguments) {
  Tiling::run(arguments...);
}
#endif

/// A tile takes 12 of 16 vector registers, or 24 of 32.
template <typename T, bool IsLanewise>
TileKernel<T> bestKernel() {
#if defined(__x86_64__)
  using Wide = Tiling<T, 64, 4, IsLanewise>;
  using Medium = Tiling<T, 32, 2, IsLanewise>;
  using Narrow = Tiling<T, 16, 2, IsLanewise>;
  if (__builtin_cpu_supports("avx512f"))
    return {Wide::kWidth, runWithAvx512<Wide>};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return {Medium::kWidth, runWithAvx2<Medium>};
#else
  using Narrow = Tiling<T, 16, 4, IsLanewise>;
#endif
  return {Narrow::kWidth, Narrow::run};
}

} // namespace

template <typename T>
TileKernel<T> TileKernel<T>::forHost(bool isLanewise) {
  return isLanewise ? bestKernel<T, true>() : bestKernel<T, false>();
}

template struct TileKernel<float>;
template struct TileKernel<double>;

} // namespace statelift::exec
