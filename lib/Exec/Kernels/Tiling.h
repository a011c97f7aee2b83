// The loops of a TileKernel, for any way of multiplying. That way is a type
// like PlainProducts.
#pragma once

#include "Exec/Kernels/Sums.h"
#include "Exec/Kernels/Tiles.h"

#include <algorithm>
#include <climits>

namespace statelift::exec {

/// Multiplies operands that have the type of the sums.
template <typename T, bool IsLanewise>
struct PlainProducts {
  using Sum = T;
  static constexpr bool kIsLanewise = IsLanewise;
  /// Products that widen are slower to issue, and take only whole panels.
  static constexpr bool kWidens = false;

  [[gnu::always_inline]] static const T *rhsOf(const TermBlock<T> &block) {
    return block.rhs;
  }

  /// Adds one term to a vector of sums, which starts at `column` of `block`.
  template <typename Access>
  [[gnu::always_inline]] static void
  add(typename Access::Value &sum, const T *lhs, const T *rhs,
      const Access &access, const TermBlock<T> &block, int64_t column) {
    if constexpr (IsLanewise)
      sum += access.load(lhs + column) * access.load(rhs);
    else
      sum += *lhs * access.load(rhs);
  }
};

/// Runs a block as strips of rows, and each strip as tiles.
template <typename Products, typename Registers>
class Tiling {
  using T = typename Products::Sum;
  static constexpr int kLanes = Registers::template kLanes<T>;
  /// A tile takes 12 of 16 vector registers, or 24 of 32.
  static constexpr int kVectors = Registers::kCount / 8;

public:
  static constexpr int kWidth = kLanes * kVectors;

  [[gnu::always_inline]] explicit Tiling(const TermBlock<T> &block)
      : block(block), ahead(block.ahead) {
    if constexpr (kMultipliesByLane)
      for (;
           adjacentTerms + kLanes <= block.depth && areAdjacent(adjacentTerms);)
        adjacentTerms += kLanes;
  }

  /// Covers the rows with strips, whose heights are given in falling order.
  template <int... Heights>
  [[gnu::always_inline]] void run(std::span<const int64_t> lhsRows,
                                  const int64_t *outRows) {
    constexpr int kTallest = std::max({(Heights <= kMaxRows ? Heights : 0)...});
    while (!lhsRows.empty()) {
      // The last strips are even, since short ones are slow.
      int64_t left = std::ssize(lhsRows);
      int64_t wanted = left > 3 * kTallest   ? kTallest
                       : left > 2 * kTallest ? (left + 2) / 3
                       : left > kTallest     ? (left + 1) / 2
                                             : left;
      int height = 0;
      ((height = Heights >= wanted ? Heights : height), ...);
      ((Heights <= kTallest && height == Heights
            ? runStrip<Heights>(lhsRows, outRows)
            : void()),
       ...);
      int64_t done = std::min<int64_t>(height, left);
      lhsRows = lhsRows.subspan(done);
      outRows += done;
    }
  }

private:
  /// NEON multiplies by any lane of a register, so one load of the left operand
  /// serves several terms.
#if defined(__aarch64__)
  static constexpr bool kMultipliesByLane =
      std::is_same_v<Products, PlainProducts<T, false>>;
#else
  static constexpr bool kMultipliesByLane = false;
#endif
  /// Each row then takes a register for those, and a sixth would not fit. With
  /// 16 registers, a taller strip than usual would be one vector wide, and
  /// slow.
  static constexpr int kMaxRows = kMultipliesByLane ? 5
                                  : kVectors < 4    ? kTileRows
                                                    : INT_MAX;

  /// Where the rows of a strip start.
  template <int Rows>
  struct Strip {
    const T *lhs[Rows];
    int64_t out[Rows];
  };

  /// Whether a vector's worth of terms from `first` on are adjacent in `lhs`.
  [[gnu::always_inline]] bool areAdjacent(int64_t first) const {
    for (int i = 1; i < kLanes; ++i)
      if (block.lhsTerms[first + i] != block.lhsTerms[first] + i)
        return false;
    return true;
  }

  template <int Rows>
  [[gnu::always_inline]] void runStrip(std::span<const int64_t> lhsRows,
                                       const int64_t *outRows) {
    Strip<Rows> strip;
    // With too few rows, the last is computed and stored more than once.
#pragma unroll
    for (size_t row = 0; row < Rows; ++row) {
      strip.lhs[row] = block.lhs + lhsRows[std::min(row, lhsRows.size() - 1)];
      strip.out[row] = outRows[std::min(row, lhsRows.size() - 1)];
    }
    int64_t column = 0;
    // One row spans several panels, to have enough sums in flight.
    constexpr int kSpanned = Products::kWidens ? 4 : 8;
    if constexpr (Rows == 1 && kSpanned > kVectors)
      for (; column + kSpanned * kLanes <= block.columns;
           column += kSpanned * kLanes)
        runTile<Rows, kSpanned, false>(strip, column);
    // A taller strip has registers for only half a panel.
    constexpr int kFitting = Rows > kTileRows ? kVectors / 2 : kVectors;
    for (; column + kFitting * kLanes <= block.columns;
         column += kFitting * kLanes)
      runTile<Rows, kFitting, false>(strip, column);
    if constexpr (!Products::kWidens)
      runRest<Rows, kVectors / 2>(strip, column);
  }

  /// Covers a panel that is not full with ever narrower tiles.
  template <int Rows, int Vectors>
  [[gnu::always_inline]] void runRest(const Strip<Rows> &strip,
                                      int64_t column) {
    int64_t left = block.columns - column;
    if constexpr (Vectors == 0) {
      if (left > 0)
        runTile<Rows, 0, true>(strip, column);
    } else {
      // A tile of one vector waits for its loads, so two of them become one.
      if constexpr (Vectors == 1 && Rows >= 4 && !Products::kIsLanewise)
        if (left > kLanes)
          return runTile<Rows, 1, true>(strip, column);
      if (left >= Vectors * kLanes) {
        runTile<Rows, Vectors, false>(strip, column);
        column += Vectors * kLanes;
      }
      runRest<Rows, Vectors / 2>(strip, column);
    }
  }

  /// The tile has `Vectors` whole vectors. If `HasRest`, one more follows them,
  /// within which the block ends.
  template <int Rows, int Vectors, bool HasRest>
  [[gnu::always_inline]] void runTile(const Strip<Rows> &strip,
                                      int64_t column) {
    Sums<T, kLanes, Rows, std::max(Vectors, 1), false> whole;
    Sums<T, kLanes, Rows, 1, true> rest(block.columns - column -
                                        Vectors * kLanes);
    auto forParts = [&](auto visit) {
      if constexpr (Vectors > 0) [[clang::always_inline]]
        visit(whole, 0);
      if constexpr (HasRest) [[clang::always_inline]]
        visit(rest, Vectors * kLanes);
    };
    const auto *rhs = Products::rhsOf(block) +
                      column / kWidth * block.panelStride + column % kWidth;
    auto addTerm = [&](auto lhsOf) {
      [[clang::always_inline]] forParts([&](auto &sums, int first) {
        sums.forEach([&](auto &sum, int row, int lane) {
          lane += first;
          Products::add(sum, lhsOf(row),
                        rhs + lane / kWidth * block.panelStride + lane % kWidth,
                        sums, block, column + lane);
        });
      });
      rhs += block.rhsStride;
      if constexpr (!Products::kIsLanewise && (Rows > 1 || Products::kWidens)) {
        __builtin_prefetch(ahead, /*rw=*/0, /*locality=*/2);
        ahead += block.aheadBytes;
      }
    };

    int64_t next = 0;
#if defined(__aarch64__)
    if constexpr (kMultipliesByLane) {
      for (; next < adjacentTerms; next += kLanes) {
        Vector<T, kLanes> terms[Rows];
#pragma unroll
        for (int row = 0; row < Rows; ++row) {
          terms[row] = whole.load(strip.lhs[row] + block.lhsTerms[next]);
          // Otherwise the compiler turns this back into a load for each lane.
          asm("" : "+w"(terms[row]));
        }
#pragma unroll
        for (int i = 0; i < kLanes; ++i) {
          T lanes[Rows];
          [[clang::always_inline]] addTerm(
              [&](int row) { return &(lanes[row] = terms[row][i]); });
        }
      }
    }
#endif
    // Unrolled, a loop that widens would spill its sums.
    constexpr int kUnrolled = Products::kWidens ? 1 : 2;
#pragma unroll kUnrolled
    for (; next < block.depth; ++next) {
      int64_t term = block.lhsTerms[next];
      [[clang::always_inline]] addTerm(
          [&](int row) { return strip.lhs[row] + term; });
    }

    [[clang::always_inline]] forParts([&](auto &sums, int first) {
      if (block.accumulates)
        sums.add(block.to.out + column + first, strip.out);
      sums.finish(block.to, column + first, strip.out);
    });
  }

  const TermBlock<T> &block;
  /// How far the prefetching has come.
  const char *ahead;
  /// The number of leading terms that can be loaded a vector at a time.
  int64_t adjacentTerms = 0;
};

/// A TileKernel::Run for this processor.
template <typename Products, int... Heights>
void runTiles(const TermBlock<typename Products::Sum> &block,
              std::span<const int64_t> lhsRows, const int64_t *outRows) {
  withRegisters([&]<typename Registers>(Registers) {
    Tiling<Products, Registers>(block).template run<Heights...>(lhsRows,
                                                                outRows);
  });
}

} // namespace statelift::exec
