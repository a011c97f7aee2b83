#include "Exec/Kernels/Matrices/BatchKernel.h"
#include "Exec/Kernels/Matrices/Triangular.h"

namespace statelift::exec {
namespace {

/// Overwrites the upper triangle of `a` with the U for which U* U = a. Returns
/// false if `a` is not positive definite.
template <typename T>
bool factorUpper(const Matrix<T> &a, int threads) {
  if (a.rows <= kMaxUnsplitOrder) {
    for (int64_t k = 0; k < a.rows; ++k) {
      if (std::real(a(k, k)) <= 0)
        return false;
      a(k, k) = std::sqrt(std::real(a(k, k)));
      Matrix<T> rest = a.from(k, k + 1).top(1);
      divide(rest, a(k, k));
      subtractOuter(a.from(k + 1, k + 1), rest.adjoint(), rest.data);
    }
    return true;
  }
  int64_t half = halfOf(a.rows);
  Matrix<T> corner = a.block(0, 0, half, half);
  Matrix<T> rest = a.from(0, half).top(half);
  if (!factorUpper(corner, threads))
    return false;
  solveTriangular(corner.adjoint(), Triangle::Lower, Diagonal::Stored, rest,
                  threads);
  subtractProduct(a.from(half, half), rest.adjoint(), rest, threads);
  return factorUpper(a.from(half, half), threads);
}

template <typename T>
void factor(const BatchItem<T> &item, int64_t order) {
  OwnedMatrix<T> upper = copyOf(item.matrix(0, order, order).transposed());
  if (!factorUpper(upper, item.threads))
    upper.fill(std::numeric_limits<RealOf<T>>::quiet_NaN());
  upper.clearBelowDiagonal();
  copy(item.matrix(1, order, order), upper.transposed());
}

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Cholesky &cholesky) {
  return makeBatchKernel(cholesky.batch,
                         [&](auto item) { factor(item, cholesky.batch.rows); });
}

} // namespace statelift::exec
