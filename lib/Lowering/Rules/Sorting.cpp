#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

Exprs topK(Node &n) {
  n.ignore({"sorted"});
  int64_t count = n.numInputs() == 2 ? n.integer(1) : n.intAttr("k");
  Expr indices = sliceAxis(argSort(n[0], /*descending=*/true), -1, 0, count);
  return {take(n[0], indices, -1, n[0].rank() - 1),
          convert(indices, n.resultDType(1))};
}

Expr inTopK(Node &n) {
  Expr count = n.numInputs() == 3 ? convert(n.scalar(2), DType::Int64)
                                  : n.emit.scalar(n.intAttr("k"), DType::Int64);
  Expr better = reduceSum(
      convert(n[0] > take(n[0], expandDims(n[1], 1), 1, 1), DType::Int64), 1);
  return (better < count) & (n[1] >= 0) & (n[1] < n[0].dim(1)) &
         reduceMin(isFinite(n[0]), 1);
}

/// How many of each row of `sorted` come before each of that row of `values`.
Expr search(const Expr &sorted, const Expr &values, bool afterEqual,
            DType dtype) {
  require(sorted.rank() == 2 && values.rank() == 2,
          "its inputs must be matrices");
  int64_t size = sorted.dim(1);
  Expr count = sorted.emitter().zeros(values.shape(), dtype);
  for (auto step = static_cast<int64_t>(llvm::bit_floor<uint64_t>(size));
       step > 0; step /= 2) {
    Expr last = take(sorted, count + (step - 1), 1, 1);
    count = select((count <= size - step) &
                       (afterEqual ? ~(values < last) : last < values),
                   count + step, count);
  }
  return count;
}

Expr bucketize(Node &n) {
  std::vector<double> boundaries = n.floatsAttr("boundaries");
  Tensor sorted(DType::Float64, {1, std::ssize(boundaries)});
  for (int64_t i = 0; i < sorted.size(); ++i)
    sorted.set(i, boundaries[i]);
  DType common =
      n[0].dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  return reshape(search(convert(n.emit.constant(sorted), common),
                        convert(reshape(n[0], {1, n[0].size()}), common), true,
                        DType::Int32),
                 n[0].shape());
}

} // namespace

void addSortingRules(RuleTable &ops) {
  ops.add("TopK TopKV2", topK);
  ops.add("InTopK InTopKV2", inTopK);
  ops.add("LowerBound",
          [](Node &n) { return search(n[0], n[1], false, n.resultDType()); });
  ops.add("UpperBound",
          [](Node &n) { return search(n[0], n[1], true, n.resultDType()); });
  ops.add("Bucketize", bucketize);
}

} // namespace statelift::lowering
