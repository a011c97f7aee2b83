// Views of matrices, and the operations that factorizations are made of. Those
// are compiled for each instruction set, so the algorithms above them need not
// be. None gives a result that depends on its number of threads.
#pragma once

#include "Exec/Kernels/AlignedArray.h"
#include "Exec/Kernels/Complex.h"

#include <algorithm>

namespace statelift::exec {

/// Expands `MACRO` for each type of element.
#define STATELIFT_FOR_MATRIX_ELEMENTS(MACRO)                                   \
  MACRO(float)                                                                 \
  MACRO(double) MACRO(std::complex<float>) MACRO(std::complex<double>)

/// A view is plain if its columns are adjacent and it is not conjugated.
template <typename T>
struct Matrix {
  /// The stored element, whether or not the view is conjugated.
  T &operator()(int64_t i, int64_t j) const {
    return data[i * rowStep + j * columnStep];
  }
  T get(int64_t i, int64_t j) const {
    return isConjugated ? conjugate((*this)(i, j)) : (*this)(i, j);
  }

  Matrix block(int64_t i, int64_t j, int64_t height, int64_t width) const {
    return {data + i * rowStep + j * columnStep,
            height,
            width,
            rowStep,
            columnStep,
            isConjugated};
  }
  /// The block from an element to the last row and column.
  Matrix from(int64_t i, int64_t j) const {
    return block(i, j, rows - i, columns - j);
  }
  Matrix top(int64_t height) const { return block(0, 0, height, columns); }
  Matrix left(int64_t width) const { return block(0, 0, rows, width); }
  Matrix row(int64_t i) const { return block(i, 0, 1, columns); }

  Matrix transposed() const {
    return {data, columns, rows, columnStep, rowStep, isConjugated};
  }
  Matrix conjugated() const {
    return {data, rows, columns, rowStep, columnStep, !isConjugated};
  }
  Matrix adjoint() const { return transposed().conjugated(); }

  void fill(T value) const {
    for (int64_t i = 0; i < rows; ++i)
      for (int64_t j = 0; j < columns; ++j)
        (*this)(i, j) = value;
  }
  void setIdentity() const {
    fill(0);
    for (int64_t i = 0; i < std::min(rows, columns); ++i)
      (*this)(i, i) = 1;
  }
  void clearBelowDiagonal() const {
    for (int64_t i = 1; i < rows; ++i)
      row(i).left(std::min(i, columns)).fill(0);
  }

  T *data;
  int64_t rows, columns;
  int64_t rowStep = columns, columnStep = 1;
  bool isConjugated = false;
};

/// A plain matrix with memory of its own, which starts uninitialized.
template <typename T>
class OwnedMatrix : public Matrix<T> {
public:
  OwnedMatrix(int64_t rows, int64_t columns)
      : Matrix<T>{nullptr, rows, columns, stepFor(columns)},
        storage(rows * this->rowStep) {
    this->data = storage.data();
  }

private:
  /// Long rows fill an odd number of cache lines, so that the elements of a
  /// column do not compete for one cache set.
  static int64_t stepFor(int64_t columns) {
    constexpr int64_t kLine = kCacheLine / sizeof(T);
    return columns < 4 * kLine ? columns
                               : ((columns + kLine - 1) / kLine | 1) * kLine;
  }

  AlignedArray<T> storage;
};

// In these, the view that is written must be plain, and so must `matrix`.

template <typename T>
void copy(const Matrix<T> &to, const Matrix<T> &from);

template <typename T>
OwnedMatrix<T> copyOf(const Matrix<T> &from) {
  OwnedMatrix<T> to(from.rows, from.columns);
  copy(to, from);
  return to;
}

template <typename T>
void scale(const Matrix<T> &matrix, T factor);
template <typename T>
void divide(const Matrix<T> &matrix, T divisor);

/// Divides the matrix by the power of two that brings its largest real or
/// imaginary part near 1, and returns that. This is exact, and keeps squares
/// from overflowing. If a part is not finite, it only returns NaN.
template <typename T>
RealOf<T> normalize(const Matrix<T> &matrix);

/// Sets `out[i]` to the product of row `i` and the conjugate of `vector`.
template <typename T>
void dotRows(T *out, const Matrix<T> &matrix, const T *vector);

/// `out -= weights * matrix`, where `weights` is one row.
template <typename T>
void subtractRows(T *out, const Matrix<T> &weights, const Matrix<T> &matrix);

/// `matrix -= column * row`. Each product is rounded, as TensorFlow's are, so
/// that the same small matrices turn out singular.
template <typename T>
void subtractOuter(const Matrix<T> &matrix, const Matrix<T> &column,
                   const T *row);

template <typename T>
OwnedMatrix<T> product(const Matrix<T> &a, const Matrix<T> &b, int threads);

/// `matrix -= a * b`.
template <typename T>
void subtractProduct(const Matrix<T> &matrix, const Matrix<T> &a,
                     const Matrix<T> &b, int threads);

} // namespace statelift::exec
