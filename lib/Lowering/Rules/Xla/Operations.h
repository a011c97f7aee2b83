// XLA's operations in their full generality, written with the builder. They
// serve both TensorFlow's Xla ops and the StableHLO in an XlaCallModule. Each
// checks its axes and shapes, since those come from a file.
#pragma once

#include "Lowering/Rules/Xla/Computation.h"

namespace statelift::lowering::xla {

inline void requireAxes(Dims axes, int64_t rank) {
  require(std::ssize(hlo::otherDimensions(rank, axes)) + std::ssize(axes) ==
              rank,
          axes, " are not distinct axes of a tensor of rank ", rank);
}

// Window.cpp.

/// Does what `pad` does, given a scalar and all three widths for each axis.
Expr padEachAxis(const Expr &x, const Expr &filler, const Sizes &low,
                 const Sizes &high, Dims interior);

/// How a window moves over the axes of a tensor.
struct Window {
  /// `padding` holds the widths before and after each axis in turn.
  Window(Shape strides, const Sizes &padding, Shape baseDilations,
         Shape dilations);
  void requireRank(int64_t rank) const;

  Shape strides, baseDilations, dilations;
  Sizes low, high;
};

// GeneralProducts.cpp.

struct DotAxes {
  Shape lhsContracted, rhsContracted, lhsBatch, rhsBatch;
};
Expr dotGeneral(const Expr &lhs, const Expr &rhs, const DotAxes &axes,
                DType dtype);

struct ConvolutionForm {
  /// The axes in the order batch, space, feature. For the kernel, the order is
  /// space, input feature, output feature.
  Shape input, kernel, output;
  int64_t featureGroups, batchGroups;
};
Expr convolveGeneral(Expr input, Expr kernel, const ConvolutionForm &form,
                     const Window &window, DType dtype);

// IndexedWindows.cpp.

/// The dimension numbers of a gather or a scatter.
struct IndexAxes {
  /// The axes of a gather's result or a scatter's updates that lie in a window.
  Shape window;
  /// The axes of the operand that a window has no axis for.
  Shape collapsed;
  /// The axis of the operand for each element of an index vector.
  Shape indexed;
  /// The axis of the indices that holds the vectors.
  int64_t vector;
  /// The axes that the operand and the indices share.
  Shape operandBatch, indicesBatch;
};
/// Converts indices of any integer dtype to a signed one, keeping their order.
Expr signedIndices(const Expr &indices);
/// A window that would leave the operand is moved inside it.
Expr gatherWindows(Expr x, const Expr &indices, const IndexAxes &axes,
                   const Sizes &window);
/// A window that would leave the operand is skipped as a whole, as in XLA.
Expr scatterWindows(const Expr &x, const Expr &indices, const Expr &updates,
                    const IndexAxes &axes, const Computation &combine);

// GeneralReductions.cpp.

Exprs reduceBy(const Exprs &inputs, const Exprs &initial, Dims axes,
               const Computation &combine);
Exprs reduceWindowsBy(const Exprs &inputs, const Exprs &initial,
                      const Sizes &sizes, const Window &window,
                      const Computation &combine);
/// Sends each element of `source` to the place in its window of `x` that
/// `prefers` picks, as the gradient of a max pool does.
Expr selectAndScatter(const Expr &x, const Expr &source, const Expr &initial,
                      Dims sizes, const Window &window,
                      const Computation &prefers, const Computation &combine);

// ComparatorSorts.cpp.

/// Maps floats to integers in IEEE 754's total order, in which NaN and zero
/// have signs. Other dtypes are returned as they are.
Expr totalOrder(const Expr &x);
/// Sorts all of `inputs` along `axis`, stably.
Exprs sortBy(const Exprs &inputs, int64_t axis, const Computation &precedes);
/// Does the same by the total order of the first.
Exprs sortByFirst(const Exprs &inputs, int64_t axis);
/// Returns the `count` largest elements of each row, and their indices.
Exprs topK(const Expr &x, Size count);

// Bits.cpp.

/// Rounds to a floating format with fewer bits, and keeps the dtype.
Expr reducePrecision(const Expr &x, int64_t exponentBits, int64_t mantissaBits);
/// Returns the two words that Threefry 2x32 makes of a key and a counter.
Exprs threefry(const Exprs &key, const Exprs &counter);
enum class Generator : uint8_t { Philox, Threefry };
/// Returns the next state, and the random bits that XLA draws on a CPU.
Exprs randomBits(Generator generator, const Expr &state, const Sizes &shape,
                 DType dtype);

} // namespace statelift::lowering::xla
