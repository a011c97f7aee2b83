// Eigenvalues and singular values. The engine has kernels for them, and an
// export gets Jacobi's method. That rotates pairs of columns of a matrix until
// all are orthogonal, or the same pairs of rows too until the matrix is
// diagonal. A round rotates every column with a partner, and a sweep has a
// round for each choice of partners.

#include "Lowering/Builder/Library.h"
#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Matrices.h"

#include <cmath>

namespace statelift::lowering {
namespace {

/// Most matrices take about ten sweeps, and large graded ones a few dozen.
constexpr int kMaxSweeps = 200;
/// Each matrix is scaled so that its largest element is about this large. Sums
/// of squares then do not overflow, and the squares of small columns do not
/// underflow.
constexpr double kWorkingSize = 0x1p40;

enum class Sides : bool { Columns, Both };

struct Precision {
  template <typename Real>
  explicit Precision(std::numeric_limits<Real> limits)
      : epsilon(limits.epsilon()),
        leastWeight(limits.min() / epsilon / epsilon) {}

  double epsilon;
  /// A sum of products below this may have lost terms to underflow.
  double leastWeight;
};

Precision precisionOf(DType dtype) {
  return partOf(dtype) == DType::Float64
             ? Precision(std::numeric_limits<double>())
             : Precision(std::numeric_limits<float>());
}

/// Returns `x / |x|`, or one if `x` is zero.
Expr phase(const Expr &x) { return select(x == 0, 1, sign(x)); }

/// The rotations of one round. In round r, column i is paired with column
/// r - i, modulo the order.
class Round {
public:
  Round(const Expr &a, const Expr &round, Sides sides) {
    bool isBoth = sides == Sides::Both;
    Expr own = a.emitter().iota(a.extent(-1), 0);
    partner = floorModulo(round - own, like(own, a.extent(-1)));
    auto against = [&](const Expr &other) {
      return expandDims(
          isBoth ? diagonal(other) : reduceSum(conj(a) * other, -2), -2);
    };
    Expr weight = real(against(a));
    Expr coupling = against(partners(a));
    // Both columns of a pair must use exactly the same coupling, so one takes
    // the other's.
    coupling = select(own < partner, coupling, conj(partners(coupling)));

    Precision precision = precisionOf(a.dtype());
    Expr size = sqrt(max(abs(weight), precision.leastWeight));
    Expr noise = size * partners(size) * precision.epsilon;
    Expr gap = (partners(weight) - weight) / (2 * abs(coupling));
    Expr side =
        select((gap > 0) | ((gap == 0) & (own < partner)), like(gap, 1), -1);
    Expr tangent =
        select((own != partner) & (abs(coupling) > noise),
               side / (abs(gap) + abs(complex(gap, like(gap, 1)))), 0);
    Expr cosine = rsqrt(1 + square(tangent));
    versine = square(tangent * cosine) / (1 + cosine);
    sine = timesScale(conj(phase(coupling)), tangent * cosine);
    rotates = tangent != 0;
    // Rounding alone leaves columns of m elements coupled by this much.
    Expr slack =
        4 * sqrt(a.emitter().number(isBoth ? 1 : a.extent(-2), noise.dtype()));
    matters = rotates & (abs(coupling) > noise * slack);
  }

  /// The cosine of a small angle rounds to 1, which would lengthen the columns
  /// a little in every round. So the change is computed from the versine, and
  /// then subtracted.
  Expr rotateColumns(const Expr &x) const {
    return x - (timesScale(x, versine) + sine * partners(x));
  }

  /// The elements that the rotations cancel are set to exactly zero, so that no
  /// rounding error remains off the diagonal.
  Expr rotateBothSides(const Expr &x) const {
    return select(rotates & (rowNumbers(x) == partner), 0,
                  adjoint(rotateColumns(adjoint(rotateColumns(x)))));
  }

  /// For each column, whether it had not yet converged.
  Expr matters;

private:
  Expr partners(const Expr &x) const { return take(x, partner, -1); }

  Expr partner, sine, rotates;
  /// One minus the cosine.
  Expr versine;
};

/// Returns the rotated `a` and, if `withVectors` is set, the product of the
/// rotations.
Exprs jacobi(const Expr &a, Sides sides, bool withVectors) {
  Emitter &emit = a.emitter();
  Size order = a.extent(-1);
  Exprs state{a};
  if (withVectors)
    state.push_back(identityFor(a, order, order));
  if (order < 2 || a.count() == 0)
    return state;

  auto rotateOnce = [&](Expr number, Exprs s) {
    Round round(s[0], number, sides);
    s[0] = sides == Sides::Both ? round.rotateBothSides(s[0])
                                : round.rotateColumns(s[0]);
    if (withVectors)
      s[1] = round.rotateColumns(s[1]);
    s.back() = s.back() | round.matters;
    return s;
  };
  // After the matrices, the state holds the columns that had not converged in
  // the last sweep, and the number of sweeps.
  state.push_back(
      emit.full(joinSizes({batchOf(a), {1, order}}), 1.0, DType::Bool));
  state.push_back(emit.scalar(0.0, DType::Int32));
  state = emit.iterate(
      state,
      [](const Exprs &s) { return s.end()[-2] & (s.back() < kMaxSweeps); },
      [&](const Exprs &s) {
        Exprs next(s.begin(), s.end() - 1);
        next.back() = like(next.back(), 0);
        next = emit.repeat(order, next, rotateOnce);
        next.push_back(s.back() + 1);
        return next;
      });
  emit.check(~state.end()[-2], "the decomposition does not converge");
  state.resize(state.size() - 2);
  return state;
}

/// Permutes the elements of each vector, or the columns of each matrix, by
/// `order`.
Expr reordered(const Expr &x, const Expr &order) {
  return take(x, order, -1, order.rank() - 1);
}

/// Each column has its own scale, so that a small one's squares do not vanish.
Expr columnNorms(const Expr &a) {
  Expr scales = scaleOf(a, -2);
  Expr scaled = overScale(a, scales);
  return sqrt(reduceSum(real(conj(scaled) * scaled), -2)) * squeeze(scales, -2);
}

Expr toWorkingSize(const Expr &a, const Expr &scale) {
  return timesScale(overScale(a, scale), like(scale, kWorkingSize));
}

Expr fromWorkingSize(const Expr &values, const Expr &scale) {
  return strictQuotient(values, kWorkingSize) * squeeze(scale, -1);
}

Type valuesType(const Expr &a, Size count) {
  return a.emitter().type(partOf(a.dtype()), joinSizes({batchOf(a), count}));
}

/// The kernels give real values, where the ops give the dtype of the matrix.
Exprs withValuesLike(const Expr &a, Exprs results) {
  results[0] = convert(results[0], a.dtype());
  return results;
}

Exprs singularValuesByLibrary(const Expr &a, bool withVectors, bool full) {
  Size least = minSize(a.extent(-2), a.extent(-1));
  auto vectorsType = [&](Size length) -> Type {
    if (!withVectors)
      return a.emitter().type(a.dtype(), 0);
    return typeFor(a, length, full ? length : least);
  };
  return withValuesLike(a, callLibrary<library::SvdOp>(
                               {valuesType(a, least), vectorsType(a.extent(-2)),
                                vectorsType(a.extent(-1))},
                               a));
}

} // namespace

Exprs eigenvalues(Node &n) {
  // Only the lower triangle is read.
  Expr a = n[0];
  Size order = orderOf(a);
  a = select(rowNumbers(a) == columnNumbers(a), convert(real(a), a.dtype()),
             select(rowNumbers(a) > columnNumbers(a), a, 0));
  if (order > 1)
    n.emit.check(isFinite(real(a)) & isFinite(imag(a)),
                 "the matrix holds NaN or infinity, and so has no eigenvalues");
  bool withVectors = n.flag("compute_v");
  if (suitsLibrary(a))
    return withValuesLike(
        a, callLibrary<library::EighOp>(
               {valuesType(a, order),
                withVectors ? typeOf(a) : n.emit.type(a.dtype(), 0)},
               n[0]));
  a = select(rowNumbers(a) < columnNumbers(a), adjoint(a), a);
  Expr scale = scaleOf(a, {-2, -1});
  Exprs rotated = jacobi(toWorkingSize(a, scale), Sides::Both, withVectors);
  Expr values = real(diagonal(rotated[0]));
  Expr rising = argSort(values);
  return {convert(fromWorkingSize(reordered(values, rising), scale), a.dtype()),
          withVectors ? reordered(rotated[1], rising)
                      : n.emit.zeros(0, a.dtype())};
}

Exprs singularValues(Node &n) {
  bool withVectors = n.flag("compute_uv");
  bool full = n.flag("full_matrices");
  if (suitsLibrary(n[0]))
    return singularValuesByLibrary(n[0], withVectors, full);
  bool isWide = n[0].extent(-2) < n[0].extent(-1);
  Expr a = isWide ? adjoint(n[0]) : n[0];
  // As in TensorFlow, one element that is not finite makes all of its matrix's
  // results NaN.
  Expr isSpoilt = anyInMatrix(~(isFinite(real(a)) & isFinite(imag(a))));
  Expr scale = scaleOf(a, {-2, -1});
  Exprs rotated = jacobi(toWorkingSize(a, scale), Sides::Columns, withVectors);
  Expr norms = columnNorms(rotated[0]);
  Expr falling = argSort(norms, /*descending=*/true);
  Expr values =
      convert(select(squeeze(isSpoilt, -1), kNaN,
                     fromWorkingSize(reordered(norms, falling), scale)),
              a.dtype());
  if (!withVectors)
    return {values, n.emit.zeros(0, a.dtype()), n.emit.zeros(0, a.dtype())};

  // QR normalizes the columns, and completes them where they are zero or too
  // few.
  Exprs factors = qr(reordered(rotated[0], falling), full);
  Expr signs = phase(diagonal(sliceAxis(factors[1], -2, 0, values.extent(-1))));
  signs = padAxis(signs, 1, -1, 0, factors[0].extent(-1) - signs.extent(-1));
  Expr u = select(isSpoilt, kNaN, factors[0] * expandDims(signs, -2));
  Expr v = select(isSpoilt, kNaN, reordered(rotated[1], falling));
  return isWide ? Exprs{values, v, u} : Exprs{values, u, v};
}

} // namespace statelift::lowering
