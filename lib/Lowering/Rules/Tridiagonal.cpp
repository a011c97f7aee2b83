// Tridiagonal matrices, which are given as three rows: the superdiagonal, the
// diagonal and the subdiagonal. The last element of the first row, and the
// first element of the last, are ignored.

#include "Lowering/Rules/Matrices.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// Returns the three diagonals as columns, with zeros for the ignored elements.
Exprs asColumns(Exprs bands) {
  for (Expr &band : bands)
    band = moveAxis(band, -1, -2);
  Expr place = rowNumbers(bands[0]);
  return {select(place == place.count() - 1, 0, bands[0]), bands[1],
          select(place == 0, 0, bands[2])};
}

/// One equation of each system in the batch. Its last axis holds the
/// coefficients of three consecutive unknowns, and then the right-hand sides.
struct Equation {
  Expr coefficient(int64_t index) const {
    return sliceAxis(all, -1, index, index + 1);
  }
  Expr sides() const { return sliceAxis(all, -1, 3, all.extent(-1)); }
  /// Returns the equation without its first unknown, which must have been
  /// eliminated.
  Expr shifted() const {
    return concat({sliceAxis(all, -1, 1, 3), like(coefficient(0), 0), sides()},
                  -1);
  }

  Expr all;
};

/// Gaussian elimination, after which each equation starts on the diagonal.
Expr eliminate(const Expr &system, bool pivots) {
  Expr padded = padAxis(system, 0, 0, 0, 1);
  return system.emitter().repeat(
      system.extent(0), {like(system, 0), Equation{at(system, 0)}.shifted()},
      [&](Expr k, const Exprs &s) {
        Equation upper{s[1]};
        Equation lower{take(padded, k + 1, 0)};
        if (pivots) {
          Expr swaps = abs(lower.coefficient(0)) > abs(upper.coefficient(0));
          upper.all = select(swaps, lower.all, s[1]);
          lower.all = select(swaps, s[1], lower.all);
        }
        Expr factor = lower.coefficient(0) / upper.coefficient(0);
        return Exprs{dynamicUpdate(s[0], expandDims(upper.all, 0), {k}),
                     Equation{lower.all - factor * upper.all}.shifted()};
      })[0];
}

Expr substituteBack(const Expr &system) {
  Size order = system.extent(0);
  Expr unknowns = like(Equation{system}.sides(), 0);
  return system.emitter().repeat(
      order, {unknowns, at(unknowns, 0), at(unknowns, 0)},
      [&](Expr step, const Exprs &s) {
        Expr k = order - 1 - step;
        Equation e{take(system, k, 0)};
        Expr x =
            (e.sides() - e.coefficient(1) * s[1] - e.coefficient(2) * s[2]) /
            e.coefficient(0);
        return Exprs{dynamicUpdate(s[0], expandDims(x, 0), {k}), x, s[1]};
      })[0];
}

} // namespace

Expr multiplyTridiagonal(Node &n) {
  requireShapes(n, {0, 1, 2}, joinSizes({batchOf(n[3]), {1, n[3].extent(-2)}}));
  Exprs bands = asColumns(n.inputs(0, 1));
  return bands[0] * padAxis(n[3], 0, -2, -1, 1) + bands[1] * n[3] +
         bands[2] * padAxis(n[3], 0, -2, 1, -1);
}

Expr solveTridiagonal(Node &n) {
  bool pivots = n.flag("partial_pivoting");
  require(pivots || !n.flag("perturb_singular"), ErrorKind::Unsupported,
          "perturb_singular needs partial_pivoting");
  requireShapes(n, 0, joinSizes({batchOf(n[1]), {3, n[1].extent(-2)}}));
  if (n[1].count() == 0)
    return n[1];
  auto band = [&](int64_t index) {
    return sliceAxis(n[0], -2, index, index + 1);
  };
  Exprs bands = asColumns({band(0), band(1), band(2)});
  Expr system = eliminate(
      moveAxis(concat({bands[2], bands[1], bands[0], n[1]}, -1), -2, 0),
      pivots);
  Expr isSingular = reduceMax(Equation{system}.coefficient(0) == 0, 0);
  return moveAxis(select(isSingular, kNaN, substituteBack(system)), 0, -2);
}

} // namespace statelift::lowering
