// The innermost loops for a right operand of 8 or 16 bits. Its panels are as
// wide as TileKernel's, and lie at `TermBlock::narrowRhs`.
#pragma once

#include "Exec/Kernels/Tiles.h"
#include "statelift/DType.h"

namespace statelift::exec {

/// Either way of widening gives the same bits.
template <typename T>
struct WideningKernel {
  static WideningKernel forHost(DType stored, Widening widening);

  /// With more rows, it is faster to widen a block once.
  int64_t maxRows;
  /// Widens in registers. The block must have whole panels.
  TileKernel<T>::Run run;
  /// Writes the block's panels as TileKernel reads them.
  void (*widen)(const TermBlock<T> &, T *to);
};

/// The processor's own products, which take a pair of bfloat16s in the place of
/// each element. So each of a block's terms is a pair of the nest's. It needs
/// `hasBFloat16Products`.
template <typename T>
struct PairKernel {
  static PairKernel forHost();

  TileKernel<T>::Run run;
  /// Writes the terms of each row as pairs, with the rows `stride` pairs apart.
  /// An odd term is paired with zero.
  void (*roundRows)(const T *lhs, std::span<const int64_t> rows,
                    std::span<const int64_t> terms, int64_t stride, T *to);
  /// Pairs the `depth` terms of a panel in place. If they are odd, the panel
  /// must have room for one more.
  void (*pairPanel)(uint16_t *panel, int64_t depth);
};

// The sums are always float32.
template <>
WideningKernel<float> WideningKernel<float>::forHost(DType, Widening);
template <>
PairKernel<float> PairKernel<float>::forHost();

} // namespace statelift::exec
