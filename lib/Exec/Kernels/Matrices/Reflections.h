// Householder reflections, x -> x - tau (v* x) v. The vectors that they act on
// are the rows of plain matrices, so a factorization works on the transpose.
#pragma once

#include "Exec/Kernels/Matrices/Matrix.h"

#include <vector>

namespace statelift::exec {

template <typename T>
struct Reflection {
  /// Finds the reflection that maps `row` to `beta` followed by zeros, with the
  /// signs that LAPACK chooses. Overwrites `row` with its v, which starts with
  /// a 1.
  explicit Reflection(const Matrix<T> &row);

  T tau;
  RealOf<T> beta;
};

/// A sequence of reflections, each of which leaves one more element alone.
template <typename T>
class Reflections {
public:
  /// Row `k` of `vectors` will hold a v, from column `k` on.
  Reflections(const Matrix<T> &vectors, int threads);

  /// Adds the reflection of the next row, and returns it.
  Reflection<T> append();
  /// Applies the last reflection to the rows of `x`.
  void applyLast(const Matrix<T> &x) const;
  /// Adds reflections until `vectors` is triangular, and returns the triangle's
  /// diagonal. The rest of it is left below the diagonal of `vectors`.
  std::vector<RealOf<T>> triangulate();

  /// Applies the inverse of the whole sequence to the rows of `x`. It takes
  /// less time if told that `x` is the first rows of the identity.
  void undo(const Matrix<T> &x, bool isIdentity = false) const;

private:
  void triangulate(int64_t count, std::vector<RealOf<T>> &diagonal);
  void apply(int64_t first, int64_t count, bool isInverse,
             const Matrix<T> &x) const;
  void applyOne(int64_t k, bool isInverse, const Matrix<T> &x) const;

  Matrix<T> vectors;
  std::vector<T> taus;
  int threads;
};

/// Copies R out of the `vectors` that have been triangulated.
template <typename T>
void copyTriangle(const Matrix<T> &r, const Matrix<T> &vectors,
                  const std::vector<RealOf<T>> &diagonal) {
  copy(r, vectors.transposed().top(r.rows));
  r.clearBelowDiagonal();
  for (int64_t k = 0; k < std::ssize(diagonal); ++k)
    r(k, k) = diagonal[k];
}

} // namespace statelift::exec
