// Combining rows by ids.

#include "Lowering/Rules/Segments.h"

#include "Base/Limits.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Orders.h"

namespace statelift::lowering {
namespace {

void checkSorted(const Expr &ids) {
  require(ids.rank() == 1, "the segment ids have shape ", ids.sizes(),
          ", but must be a vector");
  ids.emitter().check(
      ids >= padAxis(ids, 0, 0, 1, -1),
      "the segment id {} is negative, or below the one before it", {ids});
}

/// Returns the number of segments, which is one more than the last of the
/// sorted `ids`.
Size countSegments(const Expr &ids) {
  if (ids.count() == 0)
    return 0;
  Expr last = at(ids, ids.count() - 1);
  return knownSizes(clamp(convert(last, DType::Int64), -1, kMaxElements),
                    "the largest segment id")[0] +
         1;
}

/// Returns the number of segments from the last input.
Size numSegments(Node &n) {
  n.requireRanks({0}, -1);
  return n.size(-1);
}

/// Returns the number of rows in each segment, broadcast to the shape of
/// `like`.
Expr sizesOf(const Expr &ids, const Expr &like) {
  Expr sizes = bySegment(ids.emitter().full(ids.sizes(), 1.0, DType::Int32),
                         ids, like.extent(0), 0, add);
  return broadcastInDim(sizes, like.sizes(), 0);
}

enum class Scaling : uint8_t { Sum, Mean, SqrtN };

Expr scaled(const Expr &sums, const Expr &ids, Scaling scaling) {
  if (scaling == Scaling::Sum)
    return sums;
  Expr sizes = convert(max(sizesOf(ids, sums), 1), sums.dtype());
  return sums / (scaling == Scaling::Mean ? sizes : sqrt(sizes));
}

void addSorted(RuleTable &ops, StringRef name, double start, Update update) {
  ops.addWidened(name, [=](Node &n) {
    checkSorted(n[1]);
    Expr combined = bySegment(n[0], n[1], countSegments(n[1]), start, update);
    return std::isinf(start) ? select(sizesOf(n[1], combined) == 0, 0, combined)
                             : combined;
  });
}

void addSparse(RuleTable &ops, StringRef suffix, Scaling scaling) {
  std::string name = text("SparseSegment", suffix);
  ops.addWidened(text(name, " ", name, "WithNumSegments"), [=](Node &n) {
    n.ignore({"sparse_gradient"});
    n.requireRanks({kNoScalar, 1, 1});
    checkIndices(n[1], n[0].extent(0));
    checkSorted(n[2]);
    Size count = n.numInputs() == 4 ? numSegments(n) : countSegments(n[2]);
    return scaled(bySegment(take(n[0], n[1], 0), n[2], count, 0, add), n[2],
                  scaling);
  });
  auto gradient = [=](Node &n, const Expr &rows, Size count) {
    n.requireRanks({kNoScalar, 1, 1, 0});
    checkIndices(n[1], convert(n.scalar(3), n[1].dtype()));
    checkIndices(n[2], n[0].extent(0), "segment id");
    return bySegment(take(scaled(n[0], n[2], scaling), n[2], 0), rows, count, 0,
                     add);
  };
  ops.addWidened(name + "Grad",
                 [=](Node &n) { return gradient(n, n[1], n.size(3)); });
  // The second version returns only the rows that were used, and their indices.
  ops.addWidened(name + "GradV2", [=](Node &n) {
    Expr indices = expandDims(flatten(n[1]), 1);
    Expr rows = rankRows(indices);
    int64_t count = countDistinctRows(indices);
    return Exprs{gradient(n, rows, count),
                 bySegment(n[1], rows, count, 0, replace)};
  });
}

/// Returns the row before each row of a matrix, and the first row for itself.
Expr rowsBefore(const Expr &matrix) {
  return take(matrix, max(matrix.emitter().iota({matrix.extent(0)}, 0) - 1, 0),
              0);
}

/// Returns whether each row of a matrix but the first sorts before the
/// previous.
Expr isOutOfOrder(const Expr &matrix) {
  Size count = maxSize(matrix.extent(0) - 1, 0);
  Expr earlier = sliceAxis(matrix, 0, 0, count);
  Expr later = sliceAxis(matrix, 0, matrix.extent(0) - count, matrix.extent(0));
  return precedes(later, earlier);
}

} // namespace

Expr bySegment(const Expr &data, const Expr &ids, Size count, double start,
               Update update) {
  require(data.sizes().takeFront(ids.rank()) == ids.sizes(), "ids of shape ",
          ids.sizes(), " do not fit data of shape ", data.sizes());
  requireAtRunTime(convert(ids, DType::Int64) < count, "the segment id ", ids,
                   " is not below ", count);
  Sizes shape = joinSizes({count, data.sizes().dropFront(ids.rank())});
  return scatterRows(data.emitter().full(shape, start, data.dtype()), ids, data,
                     update);
}

void requireSparse(const Expr &indices, const Expr &values, const Expr &shape) {
  require(values.rank() == 1 && shape.rank() == 1 &&
              indices.sizes() == Sizes{values.count(), shape.count()},
          "indices of shape ", indices.sizes(), " and values of shape ",
          values.sizes(), " do not make a sparse tensor of rank ",
          shape.count());
}

Expr precedes(const Expr &a, const Expr &b) {
  Expr isLess = a.emitter().zeros({a.extent(0)}, DType::Bool);
  for (int64_t column = a.dim(1) - 1; column >= 0; --column) {
    Expr left = at(a, column, 1), right = at(b, column, 1);
    isLess = (left < right) | ((left == right) & isLess);
  }
  return isLess;
}

Exprs sortByRows(const Expr &matrix, const Exprs &companions) {
  Emitter &emit = matrix.emitter();
  auto sort = [&](Exprs tensors) {
    Expr order = emit.iota({matrix.extent(0)}, 0);
    // Each sort is stable, so the column that is sorted last is the most
    // significant.
    for (int64_t column = matrix.dim(1) - 1; column >= 0; --column)
      order =
          take(order, argSort(take(at(tensors[0], column, 1), order, 0)), 0);
    for (Expr &tensor : tensors)
      tensor = take(tensor, order, 0);
    return tensors;
  };
  Exprs tensors{matrix};
  llvm::append_range(tensors, companions);
  if (matrix.isKnown())
    return sort(tensors);
  // Most sparse tensors are in order already, and then the loop makes no trip.
  return emit.iterate(
      tensors, [](const Exprs &state) { return isOutOfOrder(state[0]); }, sort);
}

Expr rankSortedRows(const Expr &sorted) {
  return accumulate(
      convert(reduceMax(sorted != rowsBefore(sorted), 1), DType::Int32), 0, 0,
      add);
}

Expr rankRows(const Expr &matrix) {
  Exprs sorted =
      sortByRows(matrix, {matrix.emitter().iota({matrix.extent(0)}, 0)});
  return scatterRows(sorted[1], sorted[1], rankSortedRows(sorted[0]), replace);
}

int64_t countDistinctRows(const Expr &matrix) {
  Shape elements = knownIntegers(matrix, "its indices");
  llvm::DenseSet<Dims> rows;
  for (int64_t row = 0; row < matrix.dim(0); ++row)
    rows.insert(Dims(elements).slice(row * matrix.dim(1), matrix.dim(1)));
  return rows.size();
}

Expr rowsOfValues(const Expr &splits, Size count) {
  require(splits.rank() == 1 && splits.count() > 0,
          "the row splits have shape ", splits.sizes(),
          ", but must be a vector that is not empty");
  Emitter &emit = splits.emitter();
  Expr ends = sliceAxis(splits, 0, 1, splits.count());
  requireAtRunTime(
      (at(splits, 0) == 0) & (at(splits, ends.count()) == count) &
          reduceMin(sliceAxis(splits, 0, 0, ends.count()) <= ends, 0),
      "the row splits must rise from 0 to ", count);
  // A value's row is the number of rows that end at or before it.
  return accumulate(scatterRows(emit.zeros({count}, splits.dtype()), ends,
                                like(ends, 1), add),
                    0, 0, add);
}

void addSegmentRules(RuleTable &ops) {
  ops.addWidened("UnsortedSegmentSum SegmentSumV2", [](Node &n) {
    return bySegment(n[0], n[1], numSegments(n), 0, add);
  });
  ops.addWidened("UnsortedSegmentProd SegmentProdV2", [](Node &n) {
    return bySegment(n[0], n[1], numSegments(n), 1, multiply);
  });
  ops.add("UnsortedSegmentMax SegmentMaxV2", [](Node &n) {
    return bySegment(n[0], n[1], numSegments(n), -largestFinite(n[0].dtype()),
                     larger);
  });
  ops.add("UnsortedSegmentMin SegmentMinV2", [](Node &n) {
    return bySegment(n[0], n[1], numSegments(n), largestFinite(n[0].dtype()),
                     smaller);
  });

  addSorted(ops, "SegmentSum", 0, add);
  addSorted(ops, "SegmentProd", 1, multiply);
  addSorted(ops, "SegmentMax", -kInfinity, larger);
  addSorted(ops, "SegmentMin", kInfinity, smaller);
  ops.addWidened("SegmentMean", [](Node &n) {
    checkSorted(n[1]);
    return scaled(bySegment(n[0], n[1], countSegments(n[1]), 0, add), n[1],
                  Scaling::Mean);
  });
  addSparse(ops, "Sum", Scaling::Sum);
  addSparse(ops, "Mean", Scaling::Mean);
  addSparse(ops, "SqrtN", Scaling::SqrtN);
}

} // namespace statelift::lowering
