#pragma once

#include "Exec/Kernels/Matrices/Matrix.h"

namespace statelift::exec {

enum class Triangle : bool { Upper, Lower };
enum class Diagonal : bool { Stored, Unit };

/// The recursive algorithms halve a matrix until it has at most this order, so
/// that most of their work is in large products.
inline constexpr int64_t kMaxUnsplitOrder = 16;

/// Returns about half of an order that is larger than that.
inline int64_t halfOf(int64_t order) {
  return (order / kMaxUnsplitOrder + 1) / 2 * kMaxUnsplitOrder;
}

/// Overwrites the plain matrix `b` with the x for which a x = b.
template <typename T>
void solveTriangular(const Matrix<T> &a, Triangle triangle, Diagonal diagonal,
                     const Matrix<T> &b, int threads);

} // namespace statelift::exec
