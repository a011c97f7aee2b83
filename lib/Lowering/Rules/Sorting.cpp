#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Orders.h"

namespace statelift::lowering {
namespace {

/// Returns the index of each row's first NaN, or else of its first largest
/// element, as an axis of size one.
Expr firstLargest(const Expr &x) {
  Expr isBest = (x == reduceMax(x, -1, Keep)) | isNan(x);
  return reduceMin(
      select(isBest, x.emitter().iota(x.sizes(), x.axis(-1)), INT32_MAX), -1,
      Keep);
}

Exprs topK(Node &n) {
  n.ignore({"sorted"});
  if (n.numInputs() == 2)
    n.requireRanks({0}, 1);
  Size count = n.numInputs() == 2 ? n.size(1) : n.intAttr("k");
  Size size = n[0].extent(-1);
  require(0 <= count && count <= size, "its k is ", count,
          ", but must be from 0 to the ", size, " elements of a row");
  require(size <= llvm::maxIntN(8 * sizeOf(n.resultDType(1))), "its rows have ",
          size, " elements, too many for indices of ", n.resultDType(1));
  Expr indices =
      count.is(1) ? firstLargest(n[0])
                  : sliceAxis(argSort(n[0], /*descending=*/true), -1, 0, count);
  return {take(n[0], indices, -1, n[0].rank() - 1),
          convert(indices, n.resultDType(1))};
}

Expr nthElement(Node &n) {
  n.requireRanks({kNoScalar, kScalar});
  Expr x = n[0];
  checkIndices(n[1], x.extent(-1), "place");
  Expr index = take(argSort(x, n.flag("reverse")), n[1], -1);
  return take(x, index, -1, x.rank() - 1);
}

Expr inTopK(Node &n) {
  n.requireRanks({2});
  requireShapes(n, 1, n[0].extent(0));
  if (n.numInputs() == 3)
    n.requireRanks({0}, 2);
  Expr count = n.numInputs() == 3 ? convert(n[2], DType::Int64)
                                  : n.emit.scalar(n.intAttr("k"), DType::Int64);
  Expr better = reduceSum(
      convert(n[0] > take(n[0], expandDims(n[1], 1), 1, 1), DType::Int64), 1);
  return (better < count) & (n[1] >= 0) & (n[1] < n[0].extent(1)) &
         reduceMin(isFinite(n[0]), 1);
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
                        convert(reshape(n[0], {1, n[0].count()}), common), true,
                        DType::Int32),
                 n[0].sizes());
}

} // namespace

Expr search(const Expr &sorted, const Expr &values, bool afterEqual,
            DType dtype) {
  require(sorted.rank() == 2 && values.rank() == 2 &&
              sorted.extent(0) == values.extent(0),
          "its inputs must be matrices with as many rows as each other");
  Size size = sorted.extent(1);
  Emitter &emit = sorted.emitter();
  // The steps are the powers of two that fit in a row, from the largest down.
  auto advance = [&](const Expr &count, const Expr &step) {
    Expr last = take(sorted, count + (step - 1), 1, 1);
    return select((count <= size - step) &
                      (afterEqual ? ~(values < last) : last < values),
                  count + step, count);
  };
  Expr count = emit.zeros(values.sizes(), dtype);
  if (std::optional<int64_t> fixed = size.fixed()) {
    for (auto step = llvm::bit_floor<uint64_t>(*fixed); step > 0; step /= 2)
      count = advance(count, emit.scalar(step, dtype));
    return count;
  }
  Expr powers = emit.scalar(1.0, dtype)
                << emit.iota(8 * sizeOf(dtype) - 1, 0, dtype);
  return emit.iterate(
      {count, reduceMax(select(powers <= size, powers, 0), 0)},
      [](const Exprs &s) { return s[1] > 0; },
      [&](const Exprs &s) { return Exprs{advance(s[0], s[1]), s[1] >> 1}; })[0];
}

void addSortingRules(RuleTable &ops) {
  ops.add("TopK TopKV2", topK);
  ops.add("NthElement", nthElement);
  ops.add("InTopK InTopKV2", inTopK);
  ops.add("LowerBound",
          [](Node &n) { return search(n[0], n[1], false, n.resultDType()); });
  ops.add("UpperBound",
          [](Node &n) { return search(n[0], n[1], true, n.resultDType()); });
  ops.add("Bucketize", bucketize);
}

} // namespace statelift::lowering
