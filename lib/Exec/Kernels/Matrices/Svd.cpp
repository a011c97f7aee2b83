// A wide matrix is replaced by its adjoint, and a tall one by the R of its QR
// factorization. Reflections on both sides make that square real and
// bidiagonal, and rotations then make it diagonal.

#include "Exec/Kernels/Matrices/BatchKernel.h"
#include "Exec/Kernels/Matrices/Reflections.h"
#include "Exec/Kernels/Matrices/Rotations.h"

namespace statelift::exec {
namespace {

template <typename T>
struct Bidiagonalization {
  /// `a` is the transpose of the square, and must outlive this.
  Bidiagonalization(const Matrix<T> &a, int threads)
      : reduced(a.rows), rightVectors(a.rows, a.rows - 1), left(a, threads),
        right(rightVectors, threads) {
    // The last row has no vector to hold.
    Matrix<T> sums = rightVectors.row(a.rows - 1);
    for (int64_t k = 0; k < a.rows; ++k) {
      reduced.main[k] = left.append().beta;
      if (k + 1 == a.rows)
        break;
      left.applyLast(a.from(k + 1, 0));

      Matrix<T> v = rightVectors.from(k, k).top(1);
      copy(v, a.from(k + 1, k).left(1).transposed());
      Reflection<T> reflection = right.append();
      reduced.upper[k] = reflection.beta;
      Matrix<T> rest = a.from(k + 1, k + 1);
      Matrix<T> weights = sums.left(rest.columns);
      weights.fill(0);
      subtractRows(weights.data, v.conjugated(), rest);
      scale(weights, -reflection.tau);
      subtractOuter(rest, v.transposed(), weights.data);
    }
  }

  TwoDiagonals reduced;
  OwnedMatrix<T> rightVectors;
  Reflections<T> left, right;
};

/// Returns false if there is no decomposition. `u` and `v` may have no columns.
template <typename T>
bool decomposeTall(const Matrix<T> &input, const Matrix<RealOf<T>> &values,
                   const Matrix<T> &u, const Matrix<T> &v, int threads) {
  using Real = RealOf<T>;
  int64_t order = input.columns;
  OwnedMatrix<T> a = copyOf(input.transposed());
  Real unit = normalize(a);
  if (std::isnan(unit))
    return false;

  Reflections<T> q(a, threads);
  OwnedMatrix<T> square(order, order);
  if (input.rows > order) {
    OwnedMatrix<T> r(order, order);
    copyTriangle(r, a, q.triangulate());
    copy(square, r.transposed());
  } else {
    copy(square, a);
  }
  Bidiagonalization<T> sides(square, threads);
  Basis<Real> left(v.columns, threads);
  Basis<Real> right(v.columns, threads);
  if (!diagonalizeBidiagonal(sides.reduced, left, right))
    return false;

  std::vector<int64_t> ranking = sides.reduced.ranking(/*isFalling=*/true);
  for (int64_t i = 0; i < order; ++i)
    values(0, i) = sides.reduced.main[ranking[i]] * unit;
  if (v.columns == 0)
    return true;

  OwnedMatrix<T> vectors(u.columns, u.rows);
  Matrix<T> corner = vectors.block(0, 0, order, order);
  vectors.setIdentity();
  left.copyTo(corner, ranking);
  sides.left.undo(corner);
  q.undo(vectors);
  copy(u, vectors.transposed());

  right.copyTo(corner, ranking);
  sides.right.undo(corner.from(0, 1));
  copy(v, corner.adjoint());
  return true;
}

template <typename T>
void decompose(const BatchItem<T> &item, const Svd &svd) {
  auto [dtype, count, rows, columns] = svd.batch;
  bool isWide = rows < columns;
  Matrix<T> input = item.matrix(0, rows, columns);
  Matrix<T> tall = isWide ? input.adjoint() : input;
  auto values = item.template matrix<RealOf<T>>(1, 1, tall.columns);
  Matrix<T> u = item.matrix(isWide ? 3 : 2, tall.rows, svd.kept);
  Matrix<T> v = item.matrix(isWide ? 2 : 3, tall.columns,
                            std::min(svd.kept, tall.columns));
  if (!decomposeTall(tall, values, u, v, item.threads)) {
    constexpr auto kNaN = std::numeric_limits<RealOf<T>>::quiet_NaN();
    values.fill(kNaN);
    u.fill(kNaN);
    v.fill(kNaN);
  }
}

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Svd &svd) {
  return makeBatchKernel(svd.batch, [&](auto item) { decompose(item, svd); });
}

} // namespace statelift::exec
