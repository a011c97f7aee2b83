// Combining rows, or counting, by ids.

#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

/// The largest finite value, or any that converts to it.
double largestFinite(DType dtype) {
  switch (dtype) {
  case DType::Float16:
    return 65504;
  case DType::BFloat16:
    return 0x1.FEp127;
  case DType::Float32:
    return std::numeric_limits<float>::max();
  default:
    return std::numeric_limits<double>::max();
  }
}

/// Combines the rows of `data` by their ids. Negative ids are dropped.
Expr bySegment(const Expr &data, const Expr &ids, int64_t count, double start,
               Update update) {
  require(Dims(data.shape()).take_front(ids.rank()).equals(ids.shape()),
          "ids of shape ", ids.shape(), " do not fit data of shape ",
          data.shape());
  data.emitter().check(convert(ids, DType::Int64) < count,
                       text("the segment id {} is not below ", count), {ids});
  Shape shape = join({count, Dims(data.shape()).drop_front(ids.rank())});
  return scatterRows(data.emitter().full(shape, start, data.dtype()), ids, data,
                     update);
}

/// The number of segments, which the largest of the `ids` decides.
int64_t countSegments(const Expr &ids) {
  return knownIntegers(max(reduceMax(ids, 0), -1),
                       "the largest segment id")[0] +
         1;
}

/// How many rows each segment has, in a shape that broadcasts with `like`.
Expr sizesOf(const Expr &ids, const Expr &like) {
  Expr sizes = bySegment(ids.emitter().full(ids.shape(), 1.0, DType::Int32),
                         ids, like.dim(0), 0, add);
  return broadcastInDim(sizes, like.shape(), 0);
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
    Expr combined = bySegment(n[0], n[1], countSegments(n[1]), start, update);
    return std::isinf(start) ? select(sizesOf(n[1], combined) == 0, 0, combined)
                             : combined;
  });
}

void addSparse(RuleTable &ops, StringRef suffix, Scaling scaling) {
  std::string name = text("SparseSegment", suffix);
  ops.addWidened(text(name, " ", name, "WithNumSegments"), [=](Node &n) {
    n.ignore({"sparse_gradient"});
    checkIndices(n[1], n[0].dim(0));
    int64_t count = n.numInputs() == 4 ? n.integer(3) : countSegments(n[2]);
    return scaled(bySegment(take(n[0], n[1], 0), n[2], count, 0, add), n[2],
                  scaling);
  });
  ops.addWidened(name + "Grad", [=](Node &n) {
    checkIndices(n[2], n[0].dim(0), "segment id");
    return bySegment(take(scaled(n[0], n[2], scaling), n[2], 0), n[1],
                     n.integer(3), 0, add);
  });
}

/// Counts `values` into `size` bins in each of `numRows` rows. The weights are
/// the last input, and are empty for ones.
Expr countBins(Node &n, const Expr &values, const Expr &rows, int64_t numRows,
               int64_t size) {
  n.emit.check(values >= 0, "the value {} is negative, and has no bin",
               {values});
  bool isBinary = n.flag("binary_output");
  Expr weights = isBinary || n[-1].size() == 0
                     ? n.emit.full(values.shape(), 1.0, n[-1].dtype())
                     : reshape(n[-1], values.shape());
  return scatter(n.emit.zeros({numRows, size}, weights.dtype()),
                 stack({like(values, rows), values}, -1), weights,
                 isBinary ? replace : add);
}

Expr countAll(Node &n, const Expr &values, int64_t size) {
  return squeeze(countBins(n, values, like(values, 0), 1, size), 0);
}

Expr denseBincount(Node &n) {
  if (n[0].rank() != 2)
    return countAll(n, n[0], n.integer(1));
  return countBins(n, n[0], n.emit.iota(n[0].shape(), 0), n[0].dim(0),
                   n.integer(1));
}

Expr sparseBincount(Node &n) {
  if (n[2].size() == 1)
    return countAll(n, n[1], n.integer(3));
  return countBins(n, n[1], at(n[0], 0, 1),
                   knownIntegers(at(n[2], 0), "the number of rows")[0],
                   n.integer(3));
}

Expr raggedBincount(Node &n) {
  Expr ends = sliceAxis(n[0], 0, 1, n[0].dim(0));
  Expr places = n.emit.iota({n[1].size(), 1}, 0, ends.dtype());
  return countBins(n, flatten(n[1]),
                   reduceSum(convert(places >= ends, DType::Int32), 1),
                   ends.size(), n.integer(2));
}

} // namespace

void addSegmentRules(RuleTable &ops) {
  ops.addWidened("UnsortedSegmentSum SegmentSumV2", [](Node &n) {
    return bySegment(n[0], n[1], n.integer(2), 0, add);
  });
  ops.addWidened("UnsortedSegmentProd SegmentProdV2", [](Node &n) {
    return bySegment(n[0], n[1], n.integer(2), 1, multiply);
  });
  ops.add("UnsortedSegmentMax SegmentMaxV2", [](Node &n) {
    return bySegment(n[0], n[1], n.integer(2), -largestFinite(n[0].dtype()),
                     larger);
  });
  ops.add("UnsortedSegmentMin SegmentMinV2", [](Node &n) {
    return bySegment(n[0], n[1], n.integer(2), largestFinite(n[0].dtype()),
                     smaller);
  });

  addSorted(ops, "SegmentSum", 0, add);
  addSorted(ops, "SegmentProd", 1, multiply);
  addSorted(ops, "SegmentMax", -kInfinity, larger);
  addSorted(ops, "SegmentMin", kInfinity, smaller);
  ops.addWidened("SegmentMean", [](Node &n) {
    return scaled(bySegment(n[0], n[1], countSegments(n[1]), 0, add), n[1],
                  Scaling::Mean);
  });
  addSparse(ops, "Sum", Scaling::Sum);
  addSparse(ops, "Mean", Scaling::Mean);
  addSparse(ops, "SqrtN", Scaling::SqrtN);

  ops.add("Bincount", [](Node &n) { return countAll(n, n[0], n.integer(1)); });
  ops.add("DenseBincount", denseBincount);
  ops.add("SparseBincount", sparseBincount);
  ops.add("RaggedBincount", raggedBincount);
}

} // namespace statelift::lowering
