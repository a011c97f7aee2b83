// The innermost loops of a contraction, which keep a tile of the result in
// vector registers. Lanes run along the result's columns.
#pragma once

#include "llvm/ADT/ArrayRef.h"

namespace statelift::library {

inline constexpr int64_t kCacheLine = 64;
inline constexpr int64_t kTileRows = 6;
/// The most steps that an epilogue may have.
inline constexpr size_t kMaxSteps = 8;

/// What is done to a tile after its last sum, before it is stored.
struct EpilogueStep {
  enum class Kind : uint8_t {
    /// Their operands have an element for each channel.
    Shift,
    Scale,
    /// Its operand is laid out as the result is.
    Add,
    /// These compare with `bound`, and pass NaN on.
    AtLeast,
    AtMost,
  };

  bool hasOperand() const { return kind < Kind::AtLeast; }

  Kind kind;
  double bound = 0;
};

/// Some terms of the sums, for some columns. Every pointer is to the first of
/// those columns.
template <typename T>
struct TermBlock {
  int64_t depth, columns;
  const T *lhs;
  /// The offset in `lhs` of each term.
  const int64_t *lhsTerms;
  const T *rhs;
  /// How far apart in `rhs` the terms lie, and the panels of columns.
  int64_t rhsStride, panelStride;
  T *out;
  /// Whether `out` holds the sums of earlier terms.
  bool accumulates;
  llvm::ArrayRef<EpilogueStep> steps;
  std::array<const T *, kMaxSteps> operands;
  /// Memory to bring into the cache meanwhile, `aheadBytes` for each term.
  const char *ahead;
  int64_t aheadBytes;
};

template <typename T>
struct TileKernel {
  /// The best one for this processor. If `isLanewise`, each column has its own
  /// element of the left operand too, as in a depthwise convolution.
  static TileKernel forHost(bool isLanewise);

  /// The columns of a panel.
  int64_t width;
  /// Is given the offsets of the rows in `lhs` and in `out`.
  void (*run)(const TermBlock<T> &, llvm::ArrayRef<int64_t> lhsRows,
              const int64_t *outRows);
};

} // namespace statelift::library
