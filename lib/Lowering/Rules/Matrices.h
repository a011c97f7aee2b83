// What the rules of linear algebra share. The last two axes of a tensor are its
// matrices, and the others its batch.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

// Matrices.cpp.

/// Returns the size of square matrices. Throws Error if they are not square.
Size orderOf(const Expr &matrices);
Sizes batchOf(const Expr &matrices);
Expr adjoint(const Expr &x);
Expr rowNumbers(const Expr &x);
Expr columnNumbers(const Expr &x);
/// Return one row or column of each matrix, as an axis of size one.
Expr row(const Expr &x, const Expr &index);
Expr column(const Expr &x, const Expr &index);
Expr diagonal(const Expr &x);
/// Returns the type of matrices with the batch and the dtype of `x`.
Type typeFor(const Expr &x, Size rows, Size columns);
/// Returns identity matrices with the batch and the dtype of `x`.
Expr identityFor(const Expr &x, Size rows, Size columns);
/// Returns whether any of each matrix's `flags` is set, in a shape that
/// broadcasts to the matrices.
Expr anyInMatrix(const Expr &flags);

/// Returns the largest power of two that is not above the largest real or
/// imaginary part along `axes`, or 1 if there is no such finite power. The axes
/// are kept. Dividing by it is exact, and keeps squares from overflowing.
Expr scaleOf(const Expr &x, Dims axes);
/// Multiply or divide `x`, which may be complex, by a real `scale`.
Expr timesScale(const Expr &x, const Expr &scale);
Expr overScale(const Expr &x, const Expr &scale);

/// Returns the distance from 1 to the next number, for a real or complex dtype
/// with parts of 32 or 64 bits.
double epsilonOf(DType dtype);
/// Converts a real or complex `x` so that its parts are float64.
Expr inDoublePrecision(const Expr &x);

// Banded.cpp.

Expr solveBanded(Node &n);

// LeastSquares.cpp.

Expr solveLeastSquares(Node &n);

// LinearAlgebra.cpp.

struct Triangle {
  bool isLower = false;
  bool hasUnitDiagonal = false;
  /// Whether its adjoint takes its place.
  bool isAdjoint = false;
};

/// Solves a x = b by substitution. It reads only one triangle of `a`.
Expr solveTriangular(Expr a, Expr b, Triangle triangle);
/// Solves a x = b. A singular matrix gives NaN or infinity.
Expr solveUnchecked(const Expr &a, const Expr &b);
/// A matrix that is not positive definite gives NaN, as in TensorFlow.
Expr cholesky(Expr a);
/// Gaussian elimination with partial pivoting. Returns U with L below its
/// diagonal, the permutation of the rows, and the sign of that.
Exprs eliminate(const Expr &a);
/// Returns R with the vector of each Householder reflection below its diagonal,
/// and a row of the reflections' factors.
Exprs reflectionsOf(const Expr &a);
/// Returns the first `columns` of the Q that `count` such reflections make.
Expr multiplyReflections(const Expr &packed, const Expr &factors, Size count,
                         Size columns);
Exprs qr(const Expr &a, bool full);

// Spectra.cpp.

Exprs eigenvalues(Node &n);
Exprs singularValues(Node &n);

// SquareRoots.cpp.

Expr matrixSquareRoot(Expr given);

// Tridiagonal.cpp.

Expr multiplyTridiagonal(Node &n);
Expr solveTridiagonal(Node &n);

} // namespace statelift::lowering
