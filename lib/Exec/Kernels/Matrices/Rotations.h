// The implicit QR method, which makes a real matrix of two diagonals diagonal
// by plane rotations. It works in doubles, on a matrix that has been
// normalized.
#pragma once

#include "Exec/Kernels/Matrices/Matrix.h"

#include <vector>

namespace statelift::exec {

struct TwoDiagonals {
  explicit TwoDiagonals(int64_t order) : main(order), upper(order) {}

  /// Returns the indices that put the main diagonal in order.
  std::vector<int64_t> ranking(bool isFalling) const;

  std::vector<double> main;
  /// Its last element is zero.
  std::vector<double> upper;
};

/// The product of rotations, as a basis in the rows of a matrix.
template <typename Real>
class Basis {
public:
  /// A basis of order zero ignores its rotations.
  Basis(int64_t order, int threads);

  /// Row `first` becomes `cosine` times itself plus `sine` times row `second`.
  void rotate(int64_t first, int64_t second, double cosine, double sine);
  void negate(int64_t row);

  /// Copies the rows that `ranking` lists into the first rows and columns of
  /// `to`.
  template <typename T>
  void copyTo(const Matrix<T> &to, const std::vector<int64_t> &ranking) {
    flush();
    for (int64_t i = 0; i < rows.rows; ++i)
      std::copy_n(&rows(ranking[i], 0), rows.columns, &to(i, 0));
  }

private:
  struct Rotation {
    int32_t first, second;
    Real cosine, sine;
  };

  void flush();

  OwnedMatrix<Real> rows;
  /// Many are applied at once to each strip of columns, which stays in cache.
  std::vector<Rotation> pending;
  int threads;
};

// These return false if they do not converge, which no matrix is known to
// cause.

/// Leaves the eigenvalues of a symmetric tridiagonal matrix in `main`.
template <typename Real>
bool diagonalizeTridiagonal(TwoDiagonals &matrix, Basis<Real> &vectors);

/// Leaves the singular values of a bidiagonal matrix in `main`.
template <typename Real>
bool diagonalizeBidiagonal(TwoDiagonals &matrix, Basis<Real> &left,
                           Basis<Real> &right);

} // namespace statelift::exec
