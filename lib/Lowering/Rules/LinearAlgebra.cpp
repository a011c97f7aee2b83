// Factorizations and solvers. The engine has a kernel for each. StableHLO has
// no op for most of them, so an export gets loops of rank-one updates over a
// whole batch.

#include "Lowering/Builder/Library.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Matrices.h"

namespace statelift::lowering {
namespace {

struct Lu {
  explicit Lu(const Expr &a) {
    Exprs state = eliminate(a);
    factors = state[0];
    permutation = state[1];
    parity = state[2];
  }

  void requireInvertible() const {
    // TensorFlow requires the smallest pivot to be nonzero, and ignores a NaN
    // unless it is the first pivot.
    Expr pivots = diagonal(factors);
    Expr isFirst = factors.emitter().iota(pivots.extent(-1), 0) == 0;
    factors.emitter().check((pivots != 0) & ~(isFirst & isNan(pivots)),
                            "the matrix is not invertible");
  }

  Expr determinantSign() const {
    return parity * reduceProduct(sign(diagonal(factors)), -1);
  }

  Expr logDeterminant() const {
    return reduceSum(log(abs(diagonal(factors))), -1);
  }

  /// The running product of the pivots may overflow or underflow although the
  /// determinant does not. The sum of their logarithms is then used, which is
  /// safe but less exact.
  Expr determinant() const {
    Expr product = parity * reduceProduct(diagonal(factors), -1);
    return select(isFinite(product) & (product != 0), product,
                  timesScale(determinantSign(), exp(logDeterminant())));
  }

  Expr solve(const Expr &b) const {
    int64_t batch = factors.rank() - 2;
    Expr permuted = take(b, permutation, batch, batch);
    Expr partial = solveTriangular(factors, permuted,
                                   {.isLower = true, .hasUnitDiagonal = true});
    return solveTriangular(factors, partial, {});
  }

  /// U, with L below its diagonal.
  Expr factors;
  Expr permutation;
  /// The sign of the permutation: 1 or -1.
  Expr parity;
};

Expr solve(Node &n, const Expr &b) {
  require(batchOf(b) == batchOf(n[0]) && b.extent(-2) == orderOf(n[0]),
          "the shapes ", n[0].sizes(), " and ", b.sizes(), " do not fit");
  Lu lu(n.flag("adjoint") ? adjoint(n[0]) : n[0]);
  if (b.count() != 0)
    lu.requireInvertible();
  return lu.solve(b);
}

/// The Householder reflection `1 - tau v v*` that maps a column's elements from
/// row `k` down to `beta` followed by zeros. It uses the signs that LAPACK and
/// Eigen choose.
struct Reflection {
  Reflection(const Expr &whole, const Expr &k) {
    Expr lower = select(rowNumbers(whole) >= k, whole, 0);
    Expr scale = scaleOf(lower, -2);
    lower = overScale(lower, scale);
    Expr head = row(lower, k);
    Expr tail = select(rowNumbers(whole) > k, lower, 0);
    Expr tailSquares = reduceSum(real(conj(tail) * tail), -2, Keep);
    Expr norm = sqrt(real(conj(head) * head) + tailSquares);
    Expr isDone = (tailSquares == 0) & (imag(head) == 0);
    beta = select(isDone, head,
                  convert(select(real(head) >= 0, -norm, norm), head.dtype()));
    tau = select(isDone, 0, conj((beta - head) / beta));
    v = select(rowNumbers(whole) == k, 1,
               select(isDone, 0, tail / (head - beta)));
    beta = timesScale(beta, scale);
  }

  Expr beta, tau, v;
};

Expr reflect(const Expr &x, const Expr &tau, const Expr &v) {
  return x - tau * v * matmul(adjoint(v), x);
}

} // namespace

Expr solveTriangular(Expr a, Expr b, Triangle triangle) {
  Size order = orderOf(a);
  require(b.rank() >= 2 && b.extent(-2) == order, "the shapes ", a.sizes(),
          " and ", b.sizes(), " do not fit");
  b = broadcastTo(b, joinSizes({broadcastShapes(batchOf(a), batchOf(b)),
                                b.sizes().takeBack(2)}));
  if (suitsLibrary(b) && a.dtype() == b.dtype()) {
    // Broadcasting the matrices themselves could take far more memory.
    Emitter &emit = a.emitter();
    Expr indices =
        reshape(emit.iota(batchOf(a).product(), 0, DType::Int64), batchOf(a));
    return callLibrary<library::TriangularSolveOp>(
        {typeOf(b)}, a, emit.pack(b), broadcastTo(indices, batchOf(b)).value(),
        triangle.isLower, triangle.hasUnitDiagonal, triangle.isAdjoint)[0];
  }
  a = triangle.isAdjoint ? adjoint(a) : a;
  bool lower = triangle.isLower != triangle.isAdjoint;
  return a.emitter().repeat(order, {b}, [&](Expr step, const Exprs &state) {
    Expr k = lower ? step : order - 1 - step;
    Expr factors = column(a, k);
    Expr solved = triangle.hasUnitDiagonal ? row(state[0], k)
                                           : row(state[0], k) / row(factors, k);
    Expr isLater = lower ? rowNumbers(a) > k : rowNumbers(a) < k;
    return Exprs{
        select(rowNumbers(a) == k, solved,
               select(isLater, state[0] - factors * solved, state[0]))};
  })[0];
}

Expr solveUnchecked(const Expr &a, const Expr &b) { return Lu(a).solve(b); }

Expr cholesky(Expr a) {
  Size order = orderOf(a);
  if (suitsLibrary(a))
    return callLibrary<library::CholeskyOp>({typeOf(a)}, a)[0];
  // The loop leaves the squares of the diagonal in place, since a square that
  // is not positive shows a failure.
  Expr l = a.emitter().repeat(order, {a}, [&](Expr k, const Exprs &state) {
    Expr pivot = column(row(state[0], k), k);
    Expr factors = select(rowNumbers(a) == k, pivot,
                          overScale(column(state[0], k), sqrt(real(pivot))));
    return Exprs{
        select(columnNumbers(a) == k, factors,
               select(columnNumbers(a) > k,
                      state[0] - factors * adjoint(factors), state[0]))};
  })[0];
  Expr isDiagonal = rowNumbers(a) == columnNumbers(a);
  Expr failed = anyInMatrix(isDiagonal & (real(l) <= 0));
  l = select(isDiagonal, convert(sqrt(real(l)), a.dtype()), l);
  return select(rowNumbers(a) >= columnNumbers(a), select(failed, kNaN, l), 0);
}

Exprs eliminate(const Expr &a) {
  Emitter &emit = a.emitter();
  Size order = orderOf(a);
  int64_t batch = a.rank() - 2;
  Sizes rows = a.sizes().dropBack();
  if (suitsLibrary(a))
    return callLibrary<library::LuOp>({typeOf(a), emit.type(DType::Int32, rows),
                                       emit.type(a.dtype(), batchOf(a))},
                                      a);
  Expr numbers = emit.iota(rows, batch);
  return emit.repeat(
      order, {a, numbers, emit.full(rows.dropBack(), 1.0, a.dtype())},
      [&](Expr k, const Exprs &s) {
        // TensorFlow compares the rows in turn, so a NaN becomes the pivot
        // only if it comes first.
        Expr sizes = abs(squeeze(column(s[0], k), -1));
        Expr candidates = select(isNan(sizes) & (numbers == k), kInfinity,
                                 select(numbers >= k, sizes, -1));
        Expr best = argExtreme(candidates, -1, /*largest=*/true);
        Expr pivot = expandDims(best, -1);
        Expr swapped =
            select(numbers == k, pivot, select(numbers == pivot, k, numbers));
        Expr m = take(s[0], swapped, batch, batch);
        Expr head = column(row(m, k), k);
        Expr factors = select(head == 0, 0, column(m, k) / head);
        Expr reduced =
            select(columnNumbers(a) == k, factors,
                   select(columnNumbers(a) > k, m - factors * row(m, k), m));
        return Exprs{select(rowNumbers(a) > k, reduced, m),
                     take(s[1], swapped, batch, batch),
                     select(best == k, s[2], -s[2])};
      });
}

Exprs reflectionsOf(const Expr &a) {
  Emitter &emit = a.emitter();
  return emit.repeat(
      minSize(a.extent(-2), a.extent(-1)),
      {a, emit.zeros(joinSizes({batchOf(a), {1, a.extent(-1)}}), a.dtype())},
      [&](Expr k, const Exprs &s) {
        Expr whole = column(s[0], k);
        Reflection h(whole, k);
        whole = select(rowNumbers(a) < k, whole,
                       select(rowNumbers(a) == k, h.beta, h.v));
        return Exprs{select(columnNumbers(a) > k, reflect(s[0], h.tau, h.v),
                            select(columnNumbers(a) == k, whole, s[0])),
                     select(columnNumbers(a) == k, h.tau, s[1])};
      });
}

Expr multiplyReflections(const Expr &packed, const Expr &factors, Size count,
                         Size columns) {
  // Q is accumulated from the last reflection to the first, since that needs
  // only the columns that are kept.
  return packed.emitter().repeat(
      count, {identityFor(packed, packed.extent(-2), columns)},
      [&](Expr step, const Exprs &s) {
        Expr k = count - 1 - step;
        Expr v = select(rowNumbers(packed) > k, column(packed, k),
                        convert(rowNumbers(packed) == k, packed.dtype()));
        return Exprs{reflect(s[0], conj(column(factors, k)), v)};
      })[0];
}

Exprs qr(const Expr &a, bool full) {
  Size least = minSize(a.extent(-2), a.extent(-1));
  Size kept = full ? a.extent(-2) : least;
  if (suitsLibrary(a))
    return callLibrary<library::QrOp>(
        {typeFor(a, a.extent(-2), kept), typeFor(a, kept, a.extent(-1))}, a);
  Exprs packed = reflectionsOf(a);
  Expr q = multiplyReflections(packed[0], packed[1], least, kept);
  Expr r = select(rowNumbers(a) <= columnNumbers(a), packed[0], 0);
  return {q, sliceAxis(r, -2, 0, kept)};
}

void addLinearAlgebraRules(RuleTable &ops) {
  ops.addUnary("Cholesky", cholesky);
  ops.addWidened("Qr",
                 [](Node &n) { return qr(n[0], n.flag("full_matrices")); });
  ops.addWidened("SelfAdjointEigV2", eigenvalues);
  ops.addWidened("Svd", singularValues);
  ops.addWidened("Lu", [](Node &n) {
    Lu lu(n[0]);
    lu.requireInvertible();
    return Exprs{lu.factors, convert(lu.permutation, n.resultDType(1))};
  });
  ops.addUnary("MatrixDeterminant", [](Expr a) { return Lu(a).determinant(); });
  ops.addWidened("LogMatrixDeterminant", [](Node &n) {
    Lu lu(n[0]);
    return Exprs{lu.determinantSign(),
                 convert(lu.logDeterminant(), n[0].dtype())};
  });
  ops.addWidened("MatrixInverse", [](Node &n) {
    Size order = orderOf(n[0]);
    return solve(n, identityFor(n[0], order, order));
  });
  ops.addWidened("MatrixSolve", [](Node &n) { return solve(n, n[1]); });
  ops.addWidened("MatrixTriangularSolve", [](Node &n) {
    return solveTriangular(
        n[0], n[1],
        {.isLower = n.flag("lower"), .isAdjoint = n.flag("adjoint")});
  });
  ops.addWidened("MatrixSolveLs", solveLeastSquares);
  ops.addUnary("MatrixSquareRoot", matrixSquareRoot);
  ops.addWidened("BandedTriangularSolve", solveBanded);
  ops.addWidened("TridiagonalMatMul", multiplyTridiagonal);
  ops.addWidened("TridiagonalSolve", solveTridiagonal);
}

} // namespace statelift::lowering
