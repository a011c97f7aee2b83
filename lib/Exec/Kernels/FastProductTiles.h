// The innermost loops of a product by the fast inner product, from Winograd, "A
// new algorithm for inner product", 1968. For two terms,
//
//   (a0 + b1) (a1 + b0)  =  a0 b0 + a1 b1  +  a0 a1  +  b0 b1.
//
// The last two products are summed once for each row and each column, and
// subtracted. So two multiplications become one, and two additions. That pays
// on processors whose adders run beside their multipliers. Every third term is
// multiplied plainly, which keeps both kinds of unit busy.
//
// The rounding error follows the norms of the row and the column, where that of
// a plain sum follows the products themselves. The two are alike if the row is
// scaled to the weights' magnitude, and if its large elements cannot all meet
// small weights. A row or a strip of columns for which that is not assured is
// multiplied plainly, and so is one that holds a NaN or an infinity.
#pragma once

#include "Exec/Kernels/Epilogue.h"
#include "Exec/Kernels/Vectors.h"

namespace statelift::exec::fast_product {

inline constexpr int64_t kStripColumns = 32;
inline constexpr int64_t kMaxRows = 8;
/// The distance between terms in a packed panel.
inline constexpr int64_t kPanelWidth = 64;
inline constexpr int64_t kMaxDepth = 384;
/// The distance between scaled rows, which is an odd number of cache lines.
inline constexpr int64_t kRowStride = kMaxDepth + 16;

/// Whether the method is faster on this processor. Nothing below may be called
/// if it is not.
bool pays();

/// What is known of a strip of the weights, for one block of terms.
struct alignas(kCacheLine) StripFacts {
  std::array<float, kStripColumns> surplus;
  /// Whether its columns have about the weights' usual magnitude, and few
  /// weights that are much smaller.
  bool isEven;
};

StripFacts examineStrip(const float *strip, int64_t depth, float magnitude);

struct RowFacts {
  float surplus;
  /// The power of two that undoes the row's scaling.
  float unscale;
  /// The offset of its results.
  int64_t out;
};

/// Copies a row, scaled to `magnitude`, and fills in the first two of its
/// facts. `to` may be `row`. Does nothing, and returns false, if too few of its
/// elements are large.
bool scaleRow(const float *row, int64_t depth, float magnitude, float *to,
              RowFacts &facts);

struct StripProduct {
  int64_t depth;
  const float *scaledRows;
  std::span<const RowFacts> rows;
  const float *strip;
  const StripFacts &facts;
  /// These are as in a TermBlock.
  Destination<float> to;
  bool accumulates;
  /// Memory to prefetch meanwhile.
  const void *ahead;
  int64_t aheadBytes;
};

void multiplyStrip(const StripProduct &product);

} // namespace statelift::exec::fast_product
