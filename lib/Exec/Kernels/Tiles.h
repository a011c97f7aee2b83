// The innermost loops of a contraction, which keep a tile of the result in
// vector registers. Lanes run along the result's columns.
#pragma once

#include "Exec/Kernels/Epilogue.h"
#include "Exec/Kernels/Vectors.h"
#include "Exec/Kernels/Widening.h"

namespace statelift::exec {

inline constexpr int64_t kTileRows = 6;

/// A range of the sums' terms, for a range of columns. Every pointer addresses
/// the first of those columns.
template <typename T>
struct TermBlock {
  int64_t depth, columns;
  const T *lhs;
  /// The offset in `lhs` of each term.
  const int64_t *lhsTerms;
  const T *rhs;
  /// The distance in `rhs` between terms, and between panels of columns.
  int64_t rhsStride, panelStride;
  /// It has steps only if these are the last terms.
  Destination<T> to;
  /// Whether the destination holds the sums of earlier terms.
  bool accumulates;
  /// Memory to prefetch, at a rate of `aheadBytes` for each term.
  const char *ahead;
  int64_t aheadBytes;
  /// The kernels of NarrowTiles.h read these in place of `rhs`.
  const void *narrowRhs = nullptr;
  std::array<const T *, kMaxWideningOperands> wideningOperands = {};
};

template <typename T>
struct TileKernel {
  /// Takes the offset of each row in `lhs` and in `out`.
  using Run = void (*)(const TermBlock<T> &, std::span<const int64_t> lhsRows,
                       const int64_t *outRows);

  /// Returns the best kernel for this processor. If `isLanewise`, each column
  /// has its own element of the left operand too, as in a depthwise
  /// convolution.
  static TileKernel forHost(bool isLanewise);

  /// The number of columns in a panel.
  int64_t width;
  Run run;
};

} // namespace statelift::exec
