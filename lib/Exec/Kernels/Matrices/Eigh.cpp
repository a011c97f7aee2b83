// Reflections on both sides make a Hermitian matrix real and tridiagonal, and
// rotations then make it diagonal.

#include "Exec/Kernels/Matrices/BatchKernel.h"
#include "Exec/Kernels/Matrices/Reflections.h"
#include "Exec/Kernels/Matrices/Rotations.h"

namespace statelift::exec {
namespace {

/// Only the upper triangle is kept up to date, and the squares of this order
/// that cover the diagonal.
constexpr int64_t kBand = 16;

/// Visits the rows from `first` on, in bands. Each starts at the diagonal.
template <typename T, typename Visit>
void forEachBand(const Matrix<T> &a, int64_t first, Visit visit) {
  while (first < a.rows) {
    int64_t end = std::min((first / kBand + 1) * kBand, a.rows);
    visit(a.from(first, first).top(end - first), first);
    first = end;
  }
}

/// Applies the reflection in row `k` to both sides of the later rows and
/// columns, as an update by v and one other vector, `w`.
template <typename T>
void reflectBothSides(const Matrix<T> &a, int64_t k, T tau,
                      const Matrix<T> &w) {
  Matrix<T> v = a.row(k);
  Matrix<T> rest = w.from(0, k + 1);
  rest.fill(0);
  forEachBand(a, k + 1, [&](const Matrix<T> &band, int64_t first) {
    T sums[kBand];
    dotRows(sums, band, &v(0, first));
    for (int64_t i = 0; i < band.rows; ++i)
      w(0, first + i) -= conjugate(sums[i]);
    subtractRows(&w(0, first + band.rows), v.from(0, first),
                 band.from(0, band.rows));
  });
  T overlap;
  dotRows(&overlap, rest, &v(0, k + 1));
  T correction = -std::norm(tau) * std::real(overlap) / 2;
  scale(rest, -conjugate(tau));
  subtractOuter(rest, {&correction, 1, 1}, &v(0, k + 1));

  forEachBand(a, k + 1, [&](const Matrix<T> &band, int64_t first) {
    subtractOuter(band, v.from(0, first).adjoint(), &w(0, first));
    subtractOuter(band, w.from(0, first).adjoint(), &v(0, first));
  });
}

template <typename T>
void decompose(const BatchItem<T> &item, const Eigh &eigh) {
  using Real = RealOf<T>;
  int64_t order = eigh.batch.rows;
  OwnedMatrix<T> a = copyOf(item.matrix(0, order, order).transposed());
  for (int64_t i = 0; i < order; ++i) {
    a(i, i) = std::real(a(i, i));
    for (int64_t j = 0; j < i; ++j)
      a(i, j) = j < i / kBand * kBand ? 0 : conjugate(a(j, i));
  }
  Real unit = order == 1 ? 1 : normalize(a);

  TwoDiagonals reduced(order);
  Reflections<T> reflections(a.from(0, 1), item.threads);
  OwnedMatrix<T> spare(1, order);
  for (int64_t k = 0; k < order && !std::isnan(unit); ++k) {
    reduced.main[k] = std::real(a(k, k));
    if (k + 1 == order)
      break;
    Reflection<T> reflection = reflections.append();
    reduced.upper[k] = reflection.beta;
    reflectBothSides(a, k, reflection.tau, spare);
  }
  Basis<Real> basis(eigh.withVectors ? order : 0, item.threads);
  if (!diagonalizeTridiagonal(reduced, basis))
    unit = std::numeric_limits<Real>::quiet_NaN();

  std::vector<int64_t> ranking = reduced.ranking(/*isFalling=*/false);
  Matrix<Real> values = item.template matrix<Real>(1, 1, order);
  for (int64_t i = 0; i < order; ++i)
    values(0, i) = reduced.main[ranking[i]] * unit;
  if (!eigh.withVectors)
    return;
  OwnedMatrix<T> vectors(order, order);
  basis.copyTo(vectors, ranking);
  reflections.undo(vectors.from(0, 1));
  copy(item.matrix(2, order, order), vectors.transposed());
}

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Eigh &eigh) {
  return makeBatchKernel(eigh.batch, [&](auto item) { decompose(item, eigh); });
}

} // namespace statelift::exec
