// Rewrites ops into equivalent forms that make better kernels.

#include "Base/Limits.h"
#include "Engine/Rewrite/Broadcasts.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// On fewer elements, a second kernel costs more than it can save.
constexpr int64_t kMinBroadcastElements = 1 << 11;
constexpr int64_t kMinSplitElements = 1 << 16;
constexpr int64_t kMaxParts = 16;
/// About the number of memory streams that a processor can prefetch.
constexpr int64_t kRowsPerPart = 16;
/// A matrix with shorter rows is read in the order of its memory anyway.
constexpr int64_t kMinSplitRow = 128;
/// A part of an inner dimension is read in runs of at least this many elements.
constexpr int64_t kMinRunOfPart = 1024;

/// Computes a function of broadcasts once for each distinct element.
void broadcastLast(Operation *op) {
  Value result = op->getResult(0);
  if (typicalCount(result) < kMinBroadcastElements)
    return;
  Sizes core = distinctSizes(result);
  if (4 * typicalCount(core) > typicalCount(result) || countOf(result) == 0)
    return;

  OpBuilder builder(op);
  Operation *small = builder.clone(*op);
  builder.setInsertionPoint(small);
  for (OpOperand &use : small->getOpOperands())
    use.set(emitCorner(builder, use.get(), core));
  small->getResult(0).setType(
      tensorType(op->getContext(), dtypeOf(result), core));
  builder.setInsertionPoint(op);
  result.replaceAllUsesWith(BroadcastOp::create(
      builder, op->getLoc(), result.getType(), small->getResult(0),
      otherDimensions(core.size(), {})));
  op->erase();
}

bool isWorthSplitting(Value value) {
  return typicalCount(value) >= kMinSplitElements &&
         rankOf(value) < kMaxRank / 2;
}

int64_t firstWideDimension(Value value) {
  Sizes shape = sizesOf(value);
  return llvm::find_if(shape, [](Size size) { return !size.is(1); }) -
         shape.begin();
}

/// Reshapes an operand so that dimension `d` becomes two, the first of size
/// `parts`.
void splitDimension(OpOperand &use, int64_t d, int64_t parts) {
  OpBuilder builder(use.getOwner());
  Sizes shape = sizesOf(use.get());
  shape[d] /= parts;
  shape.insert(shape.begin() + d, parts);
  use.set(emitReshape(builder, use.get(), shape));
}

/// Renumbers `dims` for a split of dimension `d`, which maps to its second
/// part.
Shape afterSplit(Shape dims, int64_t d) {
  for (int64_t &dim : dims)
    dim += dim >= d;
  return dims;
}

void addLeadingDimension(Value value, int64_t size) {
  Sizes shape = sizesOf(value);
  shape.insert(shape.begin(), size);
  value.setType(tensorType(value.getContext(), dtypeOf(value), shape));
}

/// Reduces parts of the outermost dimension separately, so that threads can
/// take them. The parts do not depend on the number of threads.
void reduceInParts(ReduceOp reduce) {
  Value input = reduce.getInputs().front();
  Sizes shape = sizesOf(input);
  int64_t outer = firstWideDimension(input);
  if (!isWorthSplitting(input) ||
      !llvm::is_contained(reduce.getDimensions(), outer))
    return;
  int64_t parts = std::min(kMaxParts, typicalCount(input) / kRowsPerPart /
                                          typicalCount(reduce.getResult(0)));
  // An open dimension, such as a batch, is not known to divide into parts.
  while (!shape[outer].isFixed() && !exactQuotient(shape[outer], 2) &&
         llvm::is_contained(reduce.getDimensions(), outer + 1))
    parts =
        std::min(parts, typicalCount(shape.dropFront(++outer)) / kMinRunOfPart);
  while (parts > 1 && !exactQuotient(shape[outer], parts))
    --parts;
  if (parts <= 1)
    return;

  auto partial = cast<ReduceOp>(OpBuilder(reduce).clone(*reduce));
  for (OpOperand &use : partial.getInputsMutable())
    splitDimension(use, outer, parts);
  partial.setDimensions(afterSplit(reduce.getDimensions(), outer));
  // The dimensions that are kept before `outer` all have size one.
  OpBuilder builder(reduce);
  Sizes kept = partial.inferShape();
  Sizes stacked = sizesOf(reduce.getResult(0));
  stacked.insert(stacked.begin(), parts);
  for (auto [use, result] :
       llvm::zip(reduce.getInputsMutable(), partial.getResults())) {
    result.setType(tensorType(reduce.getContext(), dtypeOf(result), kept));
    use.set(emitReshape(builder, result, stacked));
  }
  reduce.setDimensions({0});
}

Value emitSumOfParts(OpBuilder &builder, Value parts, Type result) {
  Location loc = parts.getLoc();
  Value zero = emitZero(builder, parts);
  Type scalar = zero.getType();
  auto sum = ReduceOp::create(builder, loc, result, parts, zero, Shape{0});
  Block *body =
      builder.createBlock(&sum.getBody(), {}, {scalar, scalar}, {loc, loc});
  ReturnOp::create(builder, loc,
                   AddOp::create(builder, loc, scalar, body->getArgument(0),
                                 body->getArgument(1))
                       .getResult());
  return sum.getResult(0);
}

/// Splits a vector-matrix product into products with a few rows each, and their
/// sum, so that a large matrix is read in the order of its memory.
void multiplyInParts(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  std::array<Shape, 2> batch{dims.getLhsBatchingDimensions(),
                             dims.getRhsBatchingDimensions()};
  std::array<Shape, 2> summed{dims.getLhsContractingDimensions(),
                              dims.getRhsContractingDimensions()};
  unsigned larger = typicalCount(dot.getRhs()) > typicalCount(dot.getLhs());
  Value matrix = dot->getOperand(larger);
  if (!isWorthSplitting(matrix) || isHalf(dtypeOf(matrix)) ||
      !isFloat(dtypeOf(matrix)) ||
      summed[larger] != Shape{firstWideDimension(matrix)})
    return;
  // An open number of rows is not known to divide into parts.
  int64_t rows = sizesOf(matrix)[summed[larger][0]].fixed().value_or(1);
  int64_t row = typicalCount(matrix) / rows;
  if (rows % kRowsPerPart != 0 || rows == kRowsPerPart || row < kMinSplitRow ||
      !(countOf(dot.getResult()) * rows).is(countOf(matrix)))
    return;

  OpBuilder builder(dot);
  auto partial = cast<DotGeneralOp>(builder.clone(*dot));
  for (unsigned side : {0, 1}) {
    int64_t d = summed[side][0]++;
    splitDimension(partial->getOpOperand(side), d, rows / kRowsPerPart);
    batch[side] = afterSplit(batch[side], d);
    batch[side].insert(batch[side].begin(), d);
  }
  partial.setDotDimensionNumbersAttr(DotDimensionsAttr::get(
      dot.getContext(), batch[0], batch[1], summed[0], summed[1]));
  addLeadingDimension(partial, rows / kRowsPerPart);
  dot.replaceAllUsesWith(emitSumOfParts(builder, partial, dot.getType()));
  dot.erase();
}

} // namespace

void reformulate(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (isa<ElementwiseOp>(op))
      broadcastLast(op);
    else if (auto reduce = dyn_cast<ReduceOp>(op))
      reduceInParts(reduce);
    else if (auto dot = dyn_cast<DotGeneralOp>(op))
      multiplyInParts(dot);
  });
}

} // namespace statelift::engine
