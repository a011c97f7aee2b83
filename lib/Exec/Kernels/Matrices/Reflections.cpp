#include "Exec/Kernels/Matrices/Reflections.h"

namespace statelift::exec {
namespace {

/// This many reflections are applied together, as matrix products.
constexpr int64_t kBlock = 32;
/// Fewer rows, or fewer pairs of a row and a reflection, do not repay a
/// product.
constexpr int64_t kMinBlockRows = 16;
constexpr int64_t kMinBlockPairs = 256;

template <typename T>
RealOf<T> squaresOf(const Matrix<T> &row) {
  T sum;
  dotRows(&sum, row, row.data);
  return std::real(sum);
}

} // namespace

template <typename T>
Reflection<T>::Reflection(const Matrix<T> &row) {
  using Real = RealOf<T>;
  using Limits = std::numeric_limits<Real>;
  // A smaller sum may have lost terms to underflow.
  constexpr Real kLeastSum =
      Limits::min() / Limits::epsilon() / Limits::epsilon();
  T &head = row(0, 0);
  Matrix<T> tail = row.from(0, 1);
  Real squares = squaresOf(tail);
  Real unit = 1;
  if (!(squares > kLeastSum && std::norm(head) + squares < Limits::max())) {
    if (Real power = normalize(row); !std::isnan(power))
      unit = power;
    squares = squaresOf(tail);
  }
  if (squares == 0 && std::imag(head) == 0) {
    beta = std::real(head);
    tau = 0;
  } else {
    Real length = std::sqrt(std::norm(head) + squares);
    beta = std::real(head) >= 0 ? -length : length;
    tau = conjugate((beta - head) / beta);
    divide(tail, head - beta);
  }
  beta *= unit;
  head = 1;
}

template <typename T>
Reflections<T>::Reflections(const Matrix<T> &vectors, int threads)
    : vectors(vectors), threads(threads) {
  taus.reserve(std::min(vectors.rows, vectors.columns));
}

template <typename T>
Reflection<T> Reflections<T>::append() {
  int64_t k = std::ssize(taus);
  Reflection<T> reflection(vectors.from(k, k).top(1));
  taus.push_back(reflection.tau);
  return reflection;
}

template <typename T>
void Reflections<T>::applyLast(const Matrix<T> &x) const {
  applyOne(std::ssize(taus) - 1, false, x);
}

template <typename T>
std::vector<RealOf<T>> Reflections<T>::triangulate() {
  int64_t count = std::min(vectors.rows, vectors.columns);
  std::vector<RealOf<T>> diagonal;
  diagonal.reserve(count);
  for (int64_t first = 0; first < count; first += kBlock) {
    int64_t size = std::min(kBlock, count - first);
    triangulate(size, diagonal);
    apply(first, size, false, vectors.from(first + size, 0));
  }
  return diagonal;
}

/// Adds `count` reflections, and applies them only to their own rows.
template <typename T>
void Reflections<T>::triangulate(int64_t count,
                                 std::vector<RealOf<T>> &diagonal) {
  if (count == 1)
    return diagonal.push_back(append().beta);
  int64_t first = std::ssize(taus);
  int64_t half = count / 2;
  triangulate(half, diagonal);
  apply(first, half, false, vectors.from(first + half, 0).top(count - half));
  triangulate(count - half, diagonal);
}

template <typename T>
void Reflections<T>::undo(const Matrix<T> &x, bool isIdentity) const {
  for (int64_t end = std::ssize(taus); end > 0;) {
    int64_t first = (end - 1) / kBlock * kBlock;
    apply(first, end - first, true, x.from(isIdentity ? first : 0, 0));
    end = first;
  }
}

template <typename T>
void Reflections<T>::applyOne(int64_t k, bool isInverse,
                              const Matrix<T> &x) const {
  // A group of rows is still in the cache when it is changed.
  constexpr int64_t kGroup = 16;
  T tau = isInverse ? conjugate(taus[k]) : taus[k];
  if (tau == T(0))
    return;
  T weights[kGroup];
  for (int64_t first = 0; first < x.rows; first += kGroup) {
    Matrix<T> group = x.from(first, k).top(std::min(kGroup, x.rows - first));
    dotRows(weights, group, &vectors(k, k));
    for (int64_t i = 0; i < group.rows; ++i)
      weights[i] = times(weights[i], tau);
    subtractOuter(group, {weights, group.rows, 1}, &vectors(k, k));
  }
}

template <typename T>
void Reflections<T>::apply(int64_t first, int64_t count, bool isInverse,
                           const Matrix<T> &x) const {
  auto inOrder = [&](int64_t step) {
    return isInverse ? count - 1 - step : step;
  };
  if (x.rows < kMinBlockRows || count * x.rows < kMinBlockPairs) {
    for (int64_t step = 0; step < count; ++step)
      applyOne(first + inOrder(step), isInverse, x);
    return;
  }
  // Each v's weight is found from the rows as they were, and is then corrected
  // for the reflections that come before it.
  OwnedMatrix<T> v = copyOf(vectors.from(first, first).top(count));
  v.clearBelowDiagonal();
  Matrix<T> rows = x.from(0, first);
  OwnedMatrix<T> overlaps = product(v.conjugated(), v.transposed(), threads);
  OwnedMatrix<T> weights = product(v.conjugated(), rows.transposed(), threads);
  for (int64_t step = 0; step < count; ++step) {
    int64_t k = inOrder(step);
    int64_t earlier = isInverse ? k + 1 : 0;
    subtractRows(&weights(k, 0), overlaps.block(k, earlier, 1, step),
                 weights.from(earlier, 0).top(step));
    T tau = taus[first + k];
    scale(weights.row(k), isInverse ? conjugate(tau) : tau);
  }
  subtractProduct(rows, weights.transposed(), v, threads);
}

#define INSTANTIATE(T)                                                         \
  template struct Reflection<T>;                                               \
  template class Reflections<T>;
STATELIFT_FOR_MATRIX_ELEMENTS(INSTANTIATE)

} // namespace statelift::exec
