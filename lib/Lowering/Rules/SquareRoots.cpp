// The principal square root of a matrix, by the incremental form of Newton's
// method (Iannazzo, "A note on computing the matrix square root"). That form is
// stable, and never inverts the matrix itself, which may be singular. The
// square of a step is the error in the square of the root that it leads to.

#include "Lowering/Rules/Matrices.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {

Expr matrixSquareRoot(Expr given) {
  // A singular matrix takes 26 steps, and others fewer.
  constexpr int kMostSteps = 100;
  Size order = orderOf(given);
  if (given.count() == 0)
    return given;
  Emitter &emit = given.emitter();
  Expr a = inDoublePrecision(given);
  Expr scale = scaleOf(a, {-2, -1});
  Expr one = identityFor(a, order, order);
  Expr firstStep = (overScale(a, scale) - one) / 2;

  // Rounding can leave a singular matrix with an eigenvalue just below zero.
  // The steps then grow again, so the root after the least of them is kept.
  enum : uint8_t { Root, Step, Best, LeastStep, Count };
  Exprs last = emit.iterate(
      {one + firstStep, firstStep, one, like(scale, kInfinity),
       emit.scalar(0.0, DType::Int32)},
      [&](const Exprs &now) {
        return (square(now[LeastStep]) > epsilonOf(a.dtype())) &
               (now[Count] < kMostSteps);
      },
      [&](const Exprs &now) {
        Expr step =
            matmul(now[Step], solveUnchecked(now[Root], now[Step])) / -2;
        Expr root = now[Root] + step;
        Expr size = reduceMax(abs(step), {-2, -1}, Keep);
        Expr isBetter = size < now[LeastStep];
        return Exprs{root, step, select(isBetter, root, now[Best]),
                     select(isBetter, size, now[LeastStep]), now[Count] + 1};
      });

  Expr hasConverged = square(last[LeastStep]) <= 16 * epsilonOf(given.dtype());
  if (isComplex(a.dtype()))
    requireAtRunTime(hasConverged | anyInMatrix(~isFinite(abs(a))),
                     "the matrix has no principal square root, as where an "
                     "eigenvalue is real and negative");
  Expr root =
      timesScale(last[Best], select(anyInMatrix(a != 0), sqrt(scale), 0));
  return convert(select(hasConverged, root, kNaN), given.dtype());
}

} // namespace statelift::lowering
