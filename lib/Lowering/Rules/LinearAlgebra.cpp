// Factorizations and solvers, as loops of rank-one updates over a whole batch.
// StableHLO has no op for most of them, and so one rule serves the engine and a
// bundle, for real and complex numbers.

#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

int64_t orderOf(const Expr &matrices) {
  require(matrices.rank() >= 2 && matrices.dim(-1) == matrices.dim(-2),
          "the shape ", matrices.shape(), " is not that of square matrices");
  return matrices.dim(-1);
}

Expr adjoint(const Expr &x) { return conj(moveAxis(x, -1, -2)); }
Expr rowNumbers(const Expr &x) { return x.emitter().iota({x.dim(-2), 1}, 0); }
Expr columnNumbers(const Expr &x) {
  return x.emitter().iota({1, x.dim(-1)}, 1);
}
/// Both keep the axis that they cut.
Expr row(const Expr &x, const Expr &index) {
  return take(x, expandDims(index, 0), -2);
}
Expr column(const Expr &x, const Expr &index) {
  return take(x, expandDims(index, 0), -1);
}
Expr identityLike(const Expr &x) {
  return like(x, rowNumbers(x) == columnNumbers(x));
}
Expr diagonal(const Expr &x) {
  return reduceSum(select(rowNumbers(x) == columnNumbers(x), x, 0), -1);
}
/// `x / |x|`, or one for zero.
Expr phase(const Expr &x) { return select(x == 0, 1, sign(x)); }

/// Reads only one triangle of `a`.
Expr solveTriangular(const Expr &a, Expr b, bool lower,
                     bool unitDiagonal = false) {
  int64_t order = orderOf(a);
  require(b.rank() >= 2 && b.dim(-2) == order, "the shapes ", a.shape(),
          " and ", b.shape(), " do not fit");
  b = broadcastTo(b, join({broadcastShapes(Dims(a.shape()).drop_back(2),
                                           Dims(b.shape()).drop_back(2)),
                           Dims(b.shape()).take_back(2)}));
  return a.emitter().repeat(order, {b}, [&](Expr step, const Exprs &state) {
    Expr k = lower ? step : order - 1 - step;
    Expr factors = column(a, k);
    Expr solved =
        unitDiagonal ? row(state[0], k) : row(state[0], k) / row(factors, k);
    Expr isLater = lower ? rowNumbers(a) > k : rowNumbers(a) < k;
    return Exprs{
        select(rowNumbers(a) == k, solved,
               select(isLater, state[0] - factors * solved, state[0]))};
  })[0];
}

/// Gaussian elimination with partial pivoting.
struct Lu {
  explicit Lu(const Expr &a) {
    Emitter &emit = a.emitter();
    int64_t order = orderOf(a);
    int64_t batch = a.rank() - 2;
    Shape rows = Dims(a.shape()).drop_back();
    Expr numbers = emit.iota(rows, batch);
    Exprs state = emit.repeat(
        order, {a, numbers, emit.full(Dims(rows).drop_back(), 1.0, a.dtype())},
        [&](Expr k, const Exprs &s) {
          Expr candidates =
              select(numbers >= k, abs(squeeze(column(s[0], k), -1)), -1);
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
    factors = state[0];
    permutation = state[1];
    parity = state[2];
  }

  void requireInvertible() const {
    factors.emitter().check(diagonal(factors) != 0,
                            "the matrix is not invertible");
  }

  Expr solve(const Expr &b) const {
    int64_t batch = factors.rank() - 2;
    Expr permuted = take(b, permutation, batch, batch);
    return solveTriangular(
        factors, solveTriangular(factors, permuted, true, true), false);
  }

  /// U, with L below its diagonal.
  Expr factors;
  Expr permutation;
  /// 1 or -1.
  Expr parity;
};

Expr solve(Node &n, const Expr &b) {
  Lu lu(n.flag("adjoint") ? adjoint(n[0]) : n[0]);
  if (b.size() != 0)
    lu.requireInvertible();
  return lu.solve(b);
}

/// A matrix that is not positive definite gives NaN, as in TensorFlow.
Expr cholesky(Expr a) {
  Expr l = a.emitter().repeat(orderOf(a), {a}, [&](Expr k, const Exprs &state) {
    Expr root = sqrt(real(column(row(state[0], k), k)));
    Expr factors =
        column(state[0], k) / convert(select(root > 0, root, kNaN), a.dtype());
    return Exprs{
        select(columnNumbers(a) == k, factors,
               select(columnNumbers(a) > k,
                      state[0] - factors * adjoint(factors), state[0]))};
  })[0];
  Expr failed = expandDims(reduceMax(isNan(diagonal(l)), -1, Keep), -1);
  return select(rowNumbers(a) >= columnNumbers(a), select(failed, kNaN, l), 0);
}

/// By Householder's reflections, with the signs that LAPACK and Eigen choose.
Exprs qr(const Expr &a, bool full) {
  int64_t rows = a.dim(-2);
  int64_t least = std::min(rows, a.dim(-1));
  Expr identity = identityLike(
      a.emitter().zeros(join({Dims(a.shape()).drop_back(), rows}), a.dtype()));
  Exprs state =
      a.emitter().repeat(least, {identity, a}, [&](Expr k, const Exprs &s) {
        Expr head = row(column(s[1], k), k);
        Expr tail = select(rowNumbers(a) > k, column(s[1], k), 0);
        Expr tailSquares = reduceSum(square(abs(tail)), -2, Keep);
        Expr norm = sqrt(square(abs(head)) + tailSquares);
        Expr beta = convert(select(real(head) >= 0, -norm, norm), a.dtype());
        Expr isDone = (tailSquares == 0) & (imag(head) == 0);
        Expr tau = select(isDone, 0, conj((beta - head) / beta));
        Expr v = select(rowNumbers(a) == k, 1,
                        select(isDone, 0, tail / (head - beta)));
        return Exprs{s[0] - conj(tau) * matmul(s[0], v) * adjoint(v),
                     s[1] - tau * v * matmul(adjoint(v), s[1])};
      });
  Expr r = select(rowNumbers(a) <= columnNumbers(a), state[1], 0);
  return full ? Exprs{state[0], r}
              : Exprs{sliceAxis(state[0], -1, 0, least),
                      sliceAxis(r, -2, 0, least)};
}

/// Rotates pairs of columns of `a` until all are orthogonal, or with
/// `bothSides` rotates the rows too until it is diagonal. Gives what becomes of
/// `a`, and the product of the rotations.
Exprs jacobi(const Expr &a, bool bothSides) {
  // Convergence is quadratic, and takes under ten sweeps in practice.
  constexpr int64_t kSweeps = 16;
  int64_t order = a.dim(-1);
  Expr identity = identityLike(a.emitter().zeros(
      join({Dims(a.shape()).drop_back(2), {order, order}}), a.dtype()));
  // In round r, column i is paired with column r - i, modulo the order.
  return a.emitter().repeat(
      order < 2 ? 0 : kSweeps * order, {a, identity},
      [&](Expr round, const Exprs &s) {
        Expr own = a.emitter().iota(order, 0);
        Expr partner = floorModulo(round - own, like(own, order));
        auto partners = [&](const Expr &x) { return take(x, partner, -1); };
        Expr weight = expandDims(
            real(bothSides ? diagonal(s[0]) : reduceSum(conj(s[0]) * s[0], -2)),
            -2);
        Expr coupling =
            expandDims(bothSides ? diagonal(partners(s[0]))
                                 : reduceSum(conj(s[0]) * partners(s[0]), -2),
                       -2);
        // Both columns of a pair must agree to the last bit.
        coupling = select(own < partner, coupling, conj(partners(coupling)));
        Expr gap = (partners(weight) - weight) / (2 * abs(coupling));
        Expr side = select((gap > 0) | ((gap == 0) & (own < partner)),
                           like(gap, 1), -1);
        Expr tangent = select((own == partner) | (coupling == 0), 0,
                              side / (abs(gap) + sqrt(1 + square(gap))));
        Expr cosine = convert(rsqrt(1 + square(tangent)), a.dtype());
        Expr sine =
            convert(tangent, a.dtype()) * cosine * conj(phase(coupling));
        auto rotate = [&](const Expr &x) {
          return cosine * x - sine * partners(x);
        };
        return Exprs{bothSides ? adjoint(rotate(adjoint(rotate(s[0]))))
                               : rotate(s[0]),
                     rotate(s[1])};
      });
}

Expr takeColumns(const Expr &x, const Expr &order) {
  int64_t batch = x.rank() - 2;
  return take(x, order, -1, batch);
}

Exprs eigenvalues(Node &n) {
  Expr lower = select(rowNumbers(n[0]) > columnNumbers(n[0]), n[0], 0);
  orderOf(lower);
  Exprs rotated =
      jacobi(lower + adjoint(lower) +
                 identityLike(lower) * convert(real(n[0]), lower.dtype()),
             true);
  Expr values = real(diagonal(rotated[0]));
  Expr order = argSort(values);
  return {convert(take(values, order, -1, values.rank() - 1), lower.dtype()),
          n.flag("compute_v") ? takeColumns(rotated[1], order)
                              : n.emit.zeros(0, lower.dtype())};
}

Exprs singularValues(Node &n) {
  bool isWide = n[0].dim(-2) < n[0].dim(-1);
  Exprs rotated = jacobi(isWide ? adjoint(n[0]) : n[0], false);
  Expr norms = sqrt(reduceSum(square(abs(rotated[0])), -2));
  Expr order = argSort(norms, /*descending=*/true);
  Expr values = convert(take(norms, order, -1, norms.rank() - 1), n[0].dtype());
  bool full = n.flag("full_matrices");
  if (!n.flag("compute_uv"))
    return {values, n.emit.zeros(0, values.dtype()),
            n.emit.zeros(0, values.dtype())};
  // QR normalizes the columns, and completes them where they are zero or too
  // few.
  Exprs factors = qr(takeColumns(rotated[0], order), full);
  Expr signs = phase(diagonal(sliceAxis(factors[1], -2, 0, values.dim(-1))));
  Expr u = factors[0] * expandDims(padAxis(signs, 1, -1, 0,
                                           factors[0].dim(-1) - signs.dim(-1)),
                                   -2);
  Expr v = takeColumns(rotated[1], order);
  return isWide ? Exprs{values, v, u} : Exprs{values, u, v};
}

/// The square matrices with these three diagonals, each a row.
Expr tridiagonal(const Expr &above, const Expr &main, const Expr &below) {
  auto asColumn = [](const Expr &x) { return moveAxis(x, -1, -2); };
  Expr offset = columnNumbers(main) - rowNumbers(asColumn(main));
  return select(offset == 0, asColumn(main),
                select(offset == 1, asColumn(above),
                       select(offset == -1, asColumn(below), 0)));
}

} // namespace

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
  ops.addWidened("MatrixDeterminant", [](Node &n) {
    Lu lu(n[0]);
    return lu.parity * reduceProduct(diagonal(lu.factors), -1);
  });
  ops.addWidened("LogMatrixDeterminant", [](Node &n) {
    Lu lu(n[0]);
    Expr pivots = diagonal(lu.factors);
    return Exprs{lu.parity * reduceProduct(sign(pivots), -1),
                 convert(reduceSum(log(abs(pivots)), -1), pivots.dtype())};
  });
  ops.addWidened("MatrixInverse",
                 [](Node &n) { return solve(n, identityLike(n[0])); });
  ops.addWidened("MatrixSolve", [](Node &n) { return solve(n, n[1]); });
  ops.addWidened("MatrixTriangularSolve", [](Node &n) {
    return solveTriangular(n.flag("adjoint") ? adjoint(n[0]) : n[0], n[1],
                           n.flag("lower") != n.flag("adjoint"));
  });
  ops.addWidened("TridiagonalMatMul", [](Node &n) {
    auto times = [&](int64_t index, int64_t shift) {
      return moveAxis(n[index], -1, -2) * padAxis(n[3], 0, -2, -shift, shift);
    };
    return times(0, 1) + times(1, 0) + times(2, -1);
  });
  ops.addWidened("TridiagonalSolve", [](Node &n) {
    n.ignore({"partial_pivoting"});
    auto band = [&](int64_t index) {
      return sliceAxis(n[0], -2, index, index + 1);
    };
    Lu lu(tridiagonal(band(0), band(1), band(2)));
    Expr isSingular =
        expandDims(reduceMax(diagonal(lu.factors) == 0, -1, Keep), -1);
    return select(isSingular, kNaN, lu.solve(n[1]));
  });
}

} // namespace statelift::lowering
