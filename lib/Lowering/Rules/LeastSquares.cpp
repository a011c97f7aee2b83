// Least squares. A system with fewer equations than unknowns gets its shortest
// solution.

#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/Matrices.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Solves `(tall* tall + ridge) x = b`.
Expr solveNormalEquations(const Expr &tall, const Expr &ridge, const Expr &b) {
  Expr gram = matmul(adjoint(tall), tall);
  gram = select(rowNumbers(gram) == columnNumbers(gram),
                gram + convert(ridge, gram.dtype()), gram);
  Expr l = cholesky(gram);
  requireAtRunTime(~isNan(real(l)) | anyInMatrix(~isFinite(real(gram))),
                   "the matrix is rank deficient or ill-conditioned; set "
                   "fast=False, or give a larger l2_regularizer");
  return solveTriangular(l, solveTriangular(l, b, {.isLower = true}),
                         {.isLower = true, .isAdjoint = true});
}

Expr squaredSizes(const Expr &x) { return real(conj(x) * x); }

/// A singular value of at most `cutoff` counts as zero. In float64, the rank of
/// a float32 matrix is blurred by no rounding but that of its own elements.
Expr solveBySvd(Node &n, const Expr &a, const Expr &b, const Expr &cutoff) {
  Exprs svd = Delegate(n, "Svd").results({inDoublePrecision(a)});
  Expr values = expandDims(real(svd[0]), -1);
  Expr inverses = select(values > inDoublePrecision(cutoff), 1 / values, 0);
  Expr projected = matmul(adjoint(svd[1]), inDoublePrecision(b));
  return convert(matmul(svd[2], timesScale(projected, inverses)), a.dtype());
}

/// Solves a system of any rank. The largest element of `a` must be about 1.
Expr solveOrthogonally(Node &n, const Expr &a, const Expr &b, bool isTall) {
  constexpr int kMargin = 4;
  Exprs factors = qr(isTall ? a : adjoint(a), /*full=*/false);
  const Expr &q = factors[0], &r = factors[1];
  Size order = orderOf(r);
  Expr x = isTall ? solveTriangular(r, matmul(adjoint(q), b), {})
                  : matmul(q, solveTriangular(r, b, {.isAdjoint = true}));

  // The norm of the inverse bounds the least singular value from below. So the
  // SVD, which costs far more, is in a loop that makes one trip at most.
  Expr longestColumn =
      sqrt(reduceMax(reduceSum(squaredSizes(a), -2, Keep), -1, Keep));
  Expr cutoff = longestColumn * epsilonOf(a.dtype()) * order;
  Expr inverse = solveTriangular(r, identityFor(r, order, order), {});
  Expr norm = sqrt(reduceSum(squaredSizes(inverse), {-2, -1}, Keep));
  return n.emit.iterate(
      {x, ~(norm * cutoff * kMargin < 1)},
      [](const Exprs &state) { return state[1]; },
      [&](const Exprs &state) {
        // Work that did not depend on the state would be moved out of the loop.
        Expr doubtful = select(state[1], a, 0);
        return Exprs{
            select(state[1], solveBySvd(n, doubtful, b, cutoff), state[0]),
            like(state[1], 0)};
      })[0];
}

} // namespace

Expr solveLeastSquares(Node &n) {
  Expr a = n[0], b = n[1];
  require(batchOf(a) == batchOf(b) && a.extent(-2) == b.extent(-2),
          "the shapes ", a.sizes(), " and ", b.sizes(), " do not fit");
  Expr ridge = n.tensor(2, kScalar);
  requireAtRunTime(ridge >= 0, "its l2_regularizer ", ridge, " is negative");
  bool isFast = n.flag("fast");
  if (a.count() == 0 || b.count() == 0)
    return n.emit.zeros(joinSizes({batchOf(a), {a.extent(-1), b.extent(-1)}}),
                        a.dtype());
  bool isTall = a.extent(-2) >= a.extent(-1);
  if (isFast)
    return isTall
               ? solveNormalEquations(a, ridge, matmul(adjoint(a), b))
               : matmul(adjoint(a), solveNormalEquations(adjoint(a), ridge, b));
  Expr scale = scaleOf(a, {-2, -1});
  return solveOrthogonally(n, overScale(a, scale), overScale(b, scale), isTall);
}

} // namespace statelift::lowering
