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

// LinearAlgebra.cpp.

Exprs qr(const Expr &a, bool full);

// Spectra.cpp.

Exprs eigenvalues(Node &n);
Exprs singularValues(Node &n);

// Tridiagonal.cpp.

Expr multiplyTridiagonal(Node &n);
Expr solveTridiagonal(Node &n);

} // namespace statelift::lowering
