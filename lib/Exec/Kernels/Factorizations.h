// The kernels of linear algebra, whose sources are in Matrices/. Each works on
// a batch of matrices that are not empty.
#pragma once

#include "Exec/Kernels/LibraryKernel.h"

namespace statelift::exec {

struct MatrixBatch {
  /// A real or complex dtype with parts of 32 or 64 bits.
  DType dtype;
  int64_t count, rows, columns;
};

/// Gaussian elimination with partial pivoting. Its results are U with L below
/// its diagonal, the int32 permutation of the rows, and that permutation's
/// sign.
struct Lu {
  MatrixBatch batch;
};

/// Reads the lower triangle. A matrix that is not positive definite gives NaN.
struct Cholesky {
  MatrixBatch batch;
};

/// Solves a x = b. `batch` describes b and x. The operands are a, b, and for
/// each b the int64 index of its a.
struct TriangularSolve {
  MatrixBatch batch;
  /// The triangle of a that is read.
  bool isLower;
  bool hasUnitDiagonal;
  /// Whether the adjoint of a takes its place.
  bool isAdjoint;
};

struct Qr {
  MatrixBatch batch;
  /// The number of columns in Q, and of rows in R.
  int64_t kept;
};

/// Reads the lower triangle. Its results are the real eigenvalues in rising
/// order, and the eigenvectors if those are wanted.
struct Eigh {
  MatrixBatch batch;
  bool withVectors;
};

/// Its results are the real singular values in falling order, and U and V if
/// those are wanted. A matrix with an element that is not finite gives NaN.
struct Svd {
  MatrixBatch batch;
  /// The number of vectors for the longer side, or zero for no vectors at all.
  int64_t kept;
};

std::unique_ptr<LibraryKernel> makeKernel(const Lu &lu);
std::unique_ptr<LibraryKernel> makeKernel(const Cholesky &cholesky);
std::unique_ptr<LibraryKernel> makeKernel(const TriangularSolve &solve);
std::unique_ptr<LibraryKernel> makeKernel(const Qr &qr);
std::unique_ptr<LibraryKernel> makeKernel(const Eigh &eigh);
std::unique_ptr<LibraryKernel> makeKernel(const Svd &svd);

} // namespace statelift::exec
