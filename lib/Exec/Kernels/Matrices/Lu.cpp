#include "Exec/Kernels/Matrices/BatchKernel.h"
#include "Exec/Kernels/Matrices/Triangular.h"

#include <numeric>

namespace statelift::exec {
namespace {

template <typename T>
struct Elimination {
  /// Eliminates `width` columns. It updates no later ones, but for swapping
  /// their rows.
  void run(int64_t first, int64_t width) {
    Matrix<T> panel = a.from(first, first).left(width);
    if (width <= kMaxUnsplitOrder) {
      for (int64_t k = 0; k < width; ++k) {
        choosePivot(first + k);
        Matrix<T> factors = panel.from(k + 1, k).left(1);
        if (panel(k, k) == T(0))
          factors.fill(0);
        else
          divide(factors, panel(k, k));
        subtractOuter(panel.from(k + 1, k + 1), factors, &panel(k, k + 1));
      }
      return;
    }
    int64_t half = halfOf(width);
    run(first, half);
    Matrix<T> upper = panel.from(0, half).top(half);
    solveTriangular(panel.block(0, 0, half, half), Triangle::Lower,
                    Diagonal::Unit, upper, threads);
    subtractProduct(panel.from(half, half), panel.from(half, 0).left(half),
                    upper, threads);
    run(first + half, width - half);
  }

  /// As in TensorFlow, a NaN becomes the pivot only if it comes first.
  void choosePivot(int64_t k) {
    auto sizeAt = [&](int64_t i) {
      // Its square fits a double, and is quicker to find than its magnitude.
      if constexpr (std::is_same_v<T, std::complex<float>>)
        return std::norm(std::complex<double>(a(i, k)));
      else
        return std::abs(a(i, k));
    };
    int64_t best = k;
    auto largest = sizeAt(k);
    for (int64_t i = k + 1; i < a.rows; ++i) {
      if (auto size = sizeAt(i); size > largest) {
        largest = size;
        best = i;
      }
    }
    if (best == k)
      return;
    std::swap_ranges(&a(k, 0), &a(k, a.columns), &a(best, 0));
    std::swap(permutation[k], permutation[best]);
    sign = -sign;
  }

  Matrix<T> a;
  int32_t *permutation;
  int threads;
  int sign = 1;
};

template <typename T>
void factor(const BatchItem<T> &item, int64_t order) {
  OwnedMatrix<T> a = copyOf(item.matrix(0, order, order));
  int32_t *permutation = item.template matrix<int32_t>(2, 1, order).data;
  std::iota(permutation, permutation + order, 0);
  Elimination<T> elimination{a, permutation, item.threads};
  elimination.run(0, order);
  copy(item.matrix(1, order, order), a);
  item.matrix(3, 1, 1).fill(elimination.sign);
}

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Lu &lu) {
  return makeBatchKernel(lu.batch,
                         [&](auto item) { factor(item, lu.batch.rows); });
}

} // namespace statelift::exec
