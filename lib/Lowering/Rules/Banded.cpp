// Triangular systems whose matrices are given by their diagonals.

#include "Lowering/Rules/Matrices.h"

namespace statelift::lowering {
namespace {

/// Solves a lower triangle, of which `bands[k, i]` is the element k places left
/// of the diagonal in row i.
Expr substitute(const Expr &bands, const Expr &b) {
  Emitter &emit = b.emitter();
  Size width = bands.extent(-2);
  Sizes batch = batchOf(b);
  Expr factors = select(rowNumbers(bands) <= columnNumbers(bands), bands, 0);
  factors = moveAxis(reverse(factors, factors.axis(-2)), -1, -2);
  // The rows of b become those of the solution in turn. Zeros above them give
  // each row a whole window.
  Expr x = emit.repeat(
      b.extent(-2), {padAxis(b, 0, -2, width - 1, 0)},
      [&](Expr i, const Exprs &state) {
        Exprs starts(batch.size(), like(i, 0));
        starts.push_back(i);
        Expr window = dynamicSlice(state[0], starts,
                                   joinSizes({batch, {width, b.extent(-1)}}));
        Expr own = moveAxis(row(factors, i), -1, -2);
        Expr isEarlier = rowNumbers(window) < width - 1;
        Expr rest =
            reduceSum(select(isEarlier, -own * window, window), -2, Keep);
        starts.back() = i + (width - 1);
        return Exprs{dynamicUpdate(
            state[0], rest / sliceAxis(own, -2, width - 1, width), starts)};
      })[0];
  return sliceAxis(x, -2, width - 1, x.extent(-2));
}

} // namespace

Expr solveBanded(Node &n) {
  Expr bands = n[0];
  Sizes batch = broadcastShapes(batchOf(bands), batchOf(n[1]));
  require(bands.extent(-1) == n[1].extent(-2) && bands.count() > 0 &&
              n[1].count() > 0,
          "the shapes ", bands.sizes(), " and ", n[1].sizes(),
          " do not fit, or are empty");
  Expr b = broadcastTo(n[1], joinSizes({batch, n[1].sizes().takeBack(2)}));
  // Reversing its rows and columns turns an upper triangle into a lower one.
  bool isLower = n.flag("lower");
  if (!isLower)
    bands = reverse(bands, bands.axes({-2, -1}));
  n.emit.check(at(bands, 0, -2) != 0, "the matrix is not invertible");
  bool isAdjoint = n.flag("adjoint");
  if (isAdjoint) {
    // The adjoint has each band in reverse order, after the same padding.
    Expr places =
        bands.extent(-1) - 1 - columnNumbers(bands) + rowNumbers(bands);
    bands = conj(
        take(bands, broadcastTo(places, bands.sizes()), -1, bands.rank() - 1));
  }
  if (isLower != isAdjoint)
    return substitute(bands, b);
  return reverse(substitute(bands, reverse(b, b.axis(-2))), b.axis(-2));
}

} // namespace statelift::lowering
