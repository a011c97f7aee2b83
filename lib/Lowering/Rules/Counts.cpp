// Counting values into bins.

#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Segments.h"

namespace statelift::lowering {
namespace {

/// Checks the weights, which are the last input. Empty weights mean that each
/// value counts once.
void requireWeights(Node &n, const Expr &values) {
  if (n[-1].count() > 0)
    requireShape("its tensor of weights", n[-1].sizes(), values.sizes());
}

void checkNotNegative(const Expr &values) {
  values.emitter().check(values >= 0,
                         "the value {} is negative, and has no bin", {values});
}

/// Returns the amount that each of `values` adds to its bin.
Expr weightsOf(Node &n, const Expr &values) {
  return n.flag("binary_output") || n[-1].count() == 0
             ? n.emit.full(values.sizes(), 1.0, n[-1].dtype())
             : reshape(n[-1], values.sizes());
}

Update counting(Node &n) { return n.flag("binary_output") ? replace : add; }

/// Counts `values` in each of `numRows` rows. The number of bins is the input
/// before the weights.
Expr countBins(Node &n, const Expr &values, const Expr &rows, Size numRows) {
  n.requireRanks({0}, -2);
  return scatter(n.emit.zeros({numRows, n.size(-2)}, n[-1].dtype()),
                 stack({like(values, rows), values}, -1), weightsOf(n, values),
                 counting(n));
}

Expr countAll(Node &n, const Expr &values) {
  checkNotNegative(values);
  n.requireRanks({0}, -2);
  return scatterRows(n.emit.zeros({n.size(-2)}, n[-1].dtype()), values,
                     weightsOf(n, values), counting(n));
}

Expr denseBincount(Node &n) {
  n.requireRanks({{0, 2}});
  requireWeights(n, n[0]);
  if (n[0].rank() != 2)
    return countAll(n, n[0]);
  checkNotNegative(n[0]);
  return countBins(n, n[0], n.emit.iota(n[0].sizes(), 0), n[0].extent(0));
}

Expr sparseBincount(Node &n) {
  requireSparse(n[0], n[1], n[2]);
  checkIndices(n[0], n[2]);
  if (n[2].count() == 1)
    return countAll(n, n[1]);
  // For a matrix, TensorFlow ignores a negative value and does not raise.
  return countBins(n, n[1], at(n[0], 0, 1),
                   knownSizes(at(n[2], 0), "the number of rows")[0]);
}

Expr raggedBincount(Node &n) {
  checkNotNegative(n[1]);
  return countBins(n, flatten(n[1]), rowsOfValues(n[0], n[1].count()),
                   n[0].count() - 1);
}

/// Values beyond the range count in its first or last bin.
Expr histogram(Node &n) {
  requireShapes(n, 1, 2);
  n.requireRanks({kScalar}, 2);
  Size count = n.size(2);
  require(count > 0, "its nbins is ", count, ", but must be positive");
  Expr values = convert(flatten(n[0]), DType::Float64);
  Expr low = convert(at(n[1], 0), DType::Float64);
  Expr high = convert(at(n[1], 1), DType::Float64);
  requireAtRunTime(low < high, "its range from ", low, " to ", high,
                   " is empty");
  if (isFloat(n[0].dtype()))
    requireAtRunTime(~isNan(n[0]), "its values hold NaN");
  Expr places =
      strictQuotient(max(values, low) - low, strictQuotient(high - low, count));
  Expr bins = convert(min(places, count - 1), DType::Int32);
  return scatterRows(n.emit.zeros(count, n.resultDType()), bins,
                     n.emit.full(bins.sizes(), 1.0, n.resultDType()), add);
}

/// Counts `given` into a sparse tensor. `batch` is that tensor's shape without
/// the axis of bins: empty for a vector, and the number of rows for a matrix.
Exprs countSparsely(Node &n, const Expr &given, const Expr &rows,
                    const Expr &batch) {
  require(batch.count() <= 1, "its values must be a vector or a matrix");
  requireWeights(n, given);
  Expr values = convert(flatten(given), DType::Int64);
  checkNotNegative(values);
  int64_t limit = n.intAttr("maxlength");
  Expr needed = max(max(reduceMax(values, 0), 0) + 1, n.intAttr("minlength"));
  Expr size = limit < 0 ? needed : like(needed, limit);

  // Values beyond the last bin all get one index, which sorts after every
  // other.
  Expr hasBin = values <= (limit < 0 ? INT64_MAX : limit - 1);
  Expr nowhere = n.emit.full({1, 2}, INT64_MAX, DType::Int64);
  Expr indices =
      select(expandDims(hasBin, 1),
             stack({like(values, flatten(rows)), values}, 1), nowhere);
  Expr ids = select(hasBin, rankRows(indices), -1);
  int64_t count = countDistinctRows(concat({indices, nowhere}, 0)) - 1;
  return {bySegment(sliceAxis(indices, 1, 1 - batch.count(), 2), ids, count, 0,
                    replace),
          bySegment(weightsOf(n, values), ids, count, 0, counting(n)),
          concat({batch, expandDims(size, 0)}, 0)};
}

Exprs denseCount(Node &n) {
  require(n[0].rank() > 0, "its values must not be a scalar");
  require(n[0].rank() == 1 || n[0].extent(0) > 0, "its values have no rows");
  Expr rows = n[0].rank() == 1 ? like(n[0], 0) : n.emit.iota(n[0].sizes(), 0);
  return countSparsely(n, n[0], rows,
                       n.emit.vector(n[0].sizes().dropBack(), DType::Int64));
}

Exprs sparseCount(Node &n) {
  requireSparse(n[0], n[1], n[2]);
  checkIndices(n[0], n[2]);
  return countSparsely(n, n[1],
                       n[2].count() == 1 ? like(n[1], 0) : at(n[0], 0, 1),
                       sliceAxis(n[2], 0, 0, n[2].count() - 1));
}

Exprs raggedCount(Node &n) {
  return countSparsely(n, n[1], rowsOfValues(n[0], n[1].count()),
                       n.emit.vector({n[0].count() - 1}, DType::Int64));
}

} // namespace

void addCountRules(RuleTable &ops) {
  ops.add("Bincount", [](Node &n) { return countAll(n, n[0]); });
  ops.add("DenseBincount", denseBincount);
  ops.add("SparseBincount", sparseBincount);
  ops.add("RaggedBincount", raggedBincount);
  ops.add("HistogramFixedWidth", histogram);
  ops.add("DenseCountSparseOutput", denseCount);
  ops.add("SparseCountSparseOutput", sparseCount);
  ops.add("RaggedCountSparseOutput", raggedCount);
}

} // namespace statelift::lowering
