// What the rules of linear algebra share. The last two axes of a tensor are its
// matrices, and the others its batch.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

// Matrices.cpp.

/// Refuses matrices that are not square.
int64_t orderOf(const Expr &matrices);
Shape batchOf(const Expr &matrices);
Expr adjoint(const Expr &x);
Expr rowNumbers(const Expr &x);
Expr columnNumbers(const Expr &x);
/// Both keep the axis that they cut.
Expr row(const Expr &x, const Expr &index);
Expr column(const Expr &x, const Expr &index);
Expr diagonal(const Expr &x);
/// Identity matrices with the batch and the dtype of `x`.
Expr identityFor(const Expr &x, int64_t rows, int64_t columns);
/// Whether any of a matrix's `flags` is set, in a shape that broadcasts to it.
Expr anyInMatrix(const Expr &flags);

/// The power of two at or below the largest part along `axes`, which are kept,
/// or 1 if there is none. Dividing by it is exact, and keeps squares in range.
Expr scaleOf(const Expr &x, Dims axes);
/// These two take a real `scale`, also for a complex `x`.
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
