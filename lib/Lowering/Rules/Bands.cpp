// Diagonals and bands of the matrices in the last two axes.

#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

/// The diagonals from `low` to `high`, packed as rows from the highest down.
struct Band {
  Band(Node &n, std::optional<int64_t> input) {
    if (input)
      n.requireRanks({kScalarOrVector}, *input);
    Shape range = input ? n.integers(*input) : Shape{0};
    require((range.size() == 1 || range.size() == 2) &&
                range.front() <= range.back() && range.front() > INT32_MIN &&
                range.back() < INT32_MAX,
            "its diagonals ", range, " are not a range");
    low = range.front();
    high = range.back();
    size_t alignment = n.attr("align")
                           ? n.choice("align", {"LEFT_LEFT", "LEFT_RIGHT",
                                                "RIGHT_LEFT", "RIGHT_RIGHT"})
                           : 0;
    upperToRight = alignment >= 2;
    lowerToRight = alignment % 2 == 1;
  }

  int64_t count() const { return high - low + 1; }
  Size longest(Size rows, Size columns) const {
    return minSize(rows + std::min<int64_t>(high, 0),
                   columns - std::max<int64_t>(low, 0));
  }
  Sizes packedShape(const Sizes &matrices) const {
    for (int64_t diagonal : {low, high})
      require(diagonal == 0 || (-matrices.end()[-2] < diagonal &&
                                diagonal < matrices.back()),
              "matrices of shape ", matrices, " have no diagonal ", diagonal);
    Size length = longest(matrices.end()[-2], matrices.back());
    return joinSizes({matrices.dropBack(2),
                      low == high ? Sizes{length} : Sizes{count(), length}});
  }
  /// Returns the position in its packed row at which each of `diagonals`
  /// starts.
  Expr start(const Expr &diagonals, Size rows, Size columns) const {
    Expr slack = longest(rows, columns) -
                 min(rows + min(diagonals, 0), columns - max(diagonals, 0));
    return select(diagonals >= 0, slack * int{upperToRight},
                  slack * int{lowerToRight});
  }

  int64_t low, high;
  bool upperToRight, lowerToRight;
};

/// Returns, for each element of a matrix of `x`, the index of the diagonal that
/// it is on.
Expr diagonalsOf(const Expr &x) {
  Sizes shape{x.extent(-2), x.extent(-1)};
  return x.emitter().iota(shape, 1) - x.emitter().iota(shape, 0);
}

Expr setBand(const Expr &x, const Expr &packed, const Band &band) {
  Expr diagonals = diagonalsOf(x);
  require(packed.sizes() == band.packedShape(x.sizes()), "diagonals of shape ",
          packed.sizes(), " do not fit the shape ", x.sizes());
  Expr along = x.emitter().iota(diagonals.sizes(), 1) - max(diagonals, 0) +
               band.start(diagonals, x.extent(-2), x.extent(-1));
  Expr flat = reshape(packed, joinSizes({x.sizes().dropBack(2),
                                         band.count() * packed.extent(-1)}));
  return select(
      (diagonals >= band.low) & (diagonals <= band.high),
      take(flat, (band.high - diagonals) * packed.extent(-1) + along, -1), x);
}

Expr getBand(const Expr &x, const Band &band, Term padding) {
  Size rows = x.extent(-2);
  Size columns = x.extent(-1);
  Sizes packed = band.packedShape(x.sizes());
  Sizes grid{band.count(), band.longest(rows, columns)};
  Expr diagonals = band.high - x.emitter().iota(grid, 0);
  Expr along = x.emitter().iota(grid, 1) - band.start(diagonals, rows, columns);
  Expr row = along - min(diagonals, 0);
  Expr column = along + max(diagonals, 0);
  Expr values =
      gather(x, stack({row, column}, -1), {x.rank() - 2, x.rank() - 1});
  return reshape(
      select((along >= 0) & (row < rows) & (column < columns), values, padding),
      packed);
}

Expr makeMatrices(Node &n) {
  bool isPlain = n.numInputs() == 1;
  Band band(n, isPlain ? std::nullopt : std::optional(1));
  if (!isPlain)
    n.requireRanks({0, 0, 0}, 2);
  Size leastRows = n[0].extent(-1) - std::min<int64_t>(band.high, 0);
  Size leastColumns = n[0].extent(-1) + std::max<int64_t>(band.low, 0);
  Size rows = isPlain ? -1 : n.size(2);
  Size columns = isPlain ? -1 : n.size(3);
  require(rows >= -1 && columns >= -1, "a matrix cannot have ", rows,
          " rows and ", columns, " columns; give -1 for a size to be inferred");
  if (rows < 0 && columns < 0)
    rows = columns = maxSize(leastRows, leastColumns);
  require(band.count() == 1 || n[0].rank() >= 2,
          "it needs a row for each diagonal");
  Sizes shape = joinSizes(
      {n[0].sizes().dropBack(band.count() == 1 ? 1 : 2),
       {rows < 0 ? leastRows : rows, columns < 0 ? leastColumns : columns}});
  return setBand(isPlain ? n.emit.zeros(shape, n[0].dtype())
                         : broadcastTo(n.scalar(4), shape),
                 n[0], band);
}

Expr bandPart(Node &n) {
  Expr diagonals = convert(diagonalsOf(n[0]), n[1].dtype());
  n.requireRanks({0, 0}, 1);
  Expr below = n[1];
  Expr above = n[2];
  requireAtRunTime((below <= n[0].extent(-2)) & (above <= n[0].extent(-1)),
                   "a band from ", below, " below the diagonal to ", above,
                   " above it does not fit matrices of shape ", n[0].sizes());
  return select(((below < 0) | (-diagonals <= below)) &
                    ((above < 0) | (diagonals <= above)),
                n[0], 0);
}

} // namespace

void addBandRules(RuleTable &ops) {
  ops.add("MatrixDiag MatrixDiagV2 MatrixDiagV3", makeMatrices);
  ops.add("MatrixDiagPart",
          [](Node &n) { return getBand(n[0], Band(n, std::nullopt), 0); });
  ops.add("MatrixDiagPartV2 MatrixDiagPartV3",
          [](Node &n) { return getBand(n[0], Band(n, 1), n.scalar(2)); });
  ops.add("MatrixSetDiag",
          [](Node &n) { return setBand(n[0], n[1], Band(n, std::nullopt)); });
  ops.add("MatrixSetDiagV2 MatrixSetDiagV3",
          [](Node &n) { return setBand(n[0], n[1], Band(n, 2)); });
  ops.add("MatrixBandPart", bandPart);
  ops.add("Diag", [](Node &n) {
    n.requireRanks({kNoScalar});
    Expr zeros = n.emit.zeros({n[0].count(), n[0].count()}, n[0].dtype());
    return reshape(setBand(zeros, flatten(n[0]), Band(n, std::nullopt)),
                   joinSizes({n[0].sizes(), n[0].sizes()}));
  });
  ops.add("DiagPart", [](Node &n) {
    Sizes half = n[0].sizes().takeFront(n[0].rank() / 2);
    require(n[0].sizes() == joinSizes({half, half}), "the shape ", n[0].sizes(),
            " is not made of two equal halves");
    Expr matrix = reshape(n[0], {half.product(), half.product()});
    return reshape(getBand(matrix, Band(n, std::nullopt), 0), half);
  });
}

} // namespace statelift::lowering
