#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

Exprs topK(Node &n) {
  n.ignore({"sorted"});
  if (n.numInputs() == 2)
    n.requireRanks({0}, 1);
  int64_t count = n.numInputs() == 2 ? n.integer(1) : n.intAttr("k");
  int64_t size = n[0].dim(-1);
  require(0 <= count && count <= size, "its k is ", count,
          ", but must be from 0 to the ", size, " elements of a row");
  require(llvm::isIntN(8 * sizeOf(n.resultDType(1)), size), "its rows have ",
          size, " elements, too many for indices of ", n.resultDType(1));
  Expr indices = sliceAxis(argSort(n[0], /*descending=*/true), -1, 0, count);
  return {take(n[0], indices, -1, n[0].rank() - 1),
          convert(indices, n.resultDType(1))};
}

Expr inTopK(Node &n) {
  n.requireRanks({2});
  requireShapes(n, 1, n[0].dim(0));
  if (n.numInputs() == 3)
    n.requireRanks({0}, 2);
  Expr count = n.numInputs() == 3 ? convert(n[2], DType::Int64)
                                  : n.emit.scalar(n.intAttr("k"), DType::Int64);
  Expr better = reduceSum(
      convert(n[0] > take(n[0], expandDims(n[1], 1), 1, 1), DType::Int64), 1);
  return (better < count) & (n[1] >= 0) & (n[1] < n[0].dim(1)) &
         reduceMin(isFinite(n[0]), 1);
}

/// Returns, for each of `values`, how many elements of the same row of `sorted`
/// come before it. This is a binary search.
Expr search(const Expr &sorted, const Expr &values, bool afterEqual,
            DType dtype) {
  require(sorted.rank() == 2 && values.rank() == 2 &&
              sorted.dim(0) == values.dim(0),
          "its inputs must be matrices with as many rows as each other");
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
  require(llvm::is_sorted(boundaries), ErrorKind::Unsupported,
          "its boundaries are not in order");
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
