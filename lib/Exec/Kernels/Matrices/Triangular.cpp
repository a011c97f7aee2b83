#include "Exec/Kernels/Matrices/Triangular.h"

#include "Exec/Kernels/Matrices/BatchKernel.h"

namespace statelift::exec {

template <typename T>
void solveTriangular(const Matrix<T> &a, Triangle triangle, Diagonal diagonal,
                     const Matrix<T> &b, int threads) {
  int64_t order = a.rows;
  bool isLower = triangle == Triangle::Lower;
  if (order <= kMaxUnsplitOrder) {
    for (int64_t known = 0; known < order; ++known) {
      int64_t i = isLower ? known : order - 1 - known;
      int64_t first = isLower ? 0 : i + 1;
      subtractRows(&b(i, 0), a.block(i, first, 1, known),
                   b.from(first, 0).top(known));
      if (diagonal == Diagonal::Stored)
        divide(b.row(i), a.get(i, i));
    }
    return;
  }
  struct Part {
    int64_t first, size;
  };
  Part early{0, halfOf(order)};
  Part late{early.size, order - early.size};
  if (!isLower)
    std::swap(early, late);
  auto block = [&](Part rows, Part columns) {
    return a.block(rows.first, columns.first, rows.size, columns.size);
  };
  auto sides = [&](Part rows) { return b.from(rows.first, 0).top(rows.size); };
  solveTriangular(block(early, early), triangle, diagonal, sides(early),
                  threads);
  subtractProduct(sides(late), block(late, early), sides(early), threads);
  solveTriangular(block(late, late), triangle, diagonal, sides(late), threads);
}

#define INSTANTIATE(T)                                                         \
  template void solveTriangular(const Matrix<T> &, Triangle, Diagonal,         \
                                const Matrix<T> &, int);
STATELIFT_FOR_MATRIX_ELEMENTS(INSTANTIATE)

std::unique_ptr<LibraryKernel> makeKernel(const TriangularSolve &solve) {
  return makeBatchKernel(solve.batch, [&](auto item) {
    auto [dtype, count, order, columns] = solve.batch;
    auto x = item.matrix(3, order, columns);
    copy(x, item.matrix(1, order, columns));
    item.index = *item.template matrix<int64_t>(2, 1, 1).data;
    auto a = item.matrix(0, order, order);
    solveTriangular(solve.isAdjoint ? a.adjoint() : a,
                    Triangle{solve.isLower != solve.isAdjoint},
                    Diagonal{solve.hasUnitDiagonal}, x, item.threads);
  });
}

} // namespace statelift::exec
