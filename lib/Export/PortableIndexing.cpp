// The specification says that a gather clamps its indices, and that a scatter
// skips those that are out of range. IREE 3.14 does neither, and accesses
// whatever memory they point to.

#include "Export/OpenOps.h"
#include "Export/PortableForms.h"

namespace statelift::portable {
namespace {

using namespace lowering;

/// Returns, for each component of an index vector, the last start at which the
/// window fits the operand, limited to what the indices' dtype can hold.
Expr lastStarts(const Expr &indices, Value operand, const Sizes &window,
                Dims axes) {
  int64_t largest = indices.dtype() == DType::Int32 ? INT32_MAX : INT64_MAX;
  Sizes starts;
  for (int64_t axis : axes)
    starts.push_back(minSize(sizesOf(operand)[axis] - window[axis], largest));
  return indices.emitter().vector(starts, indices.dtype());
}

/// Returns whether each index vector is in range, or null if all are known to
/// be.
Expr findInRange(const Expr &indices, const Expr &last) {
  Expr inRange = reduceMin((indices >= 0) & (indices <= last), -1);
  DenseElementsAttr all =
      hlo::constantOf(reduceMin(inRange, allAxes(inRange)).value());
  return all && all.getSplatValue<bool>() ? Expr() : inRange;
}

/// Returns `a` where `mask`, which covers the leading axes, is true, and `b`
/// elsewhere.
Expr selectRows(const Expr &mask, const Expr &a, Term b) {
  return select(broadcastInDim(mask, a.sizes(), allAxes(mask)), a, b);
}

/// Returns the update that the combiner leaves without effect, or null if the
/// combiner simply overwrites.
Expr neutralUpdate(Emitter &emit, Block &combiner) {
  auto op = combiner.back().getOperand(0).getDefiningOp<hlo::ElementwiseOp>();
  if (!op)
    return {};
  DType dtype = dtypeOf(combiner.getArgument(0));
  Expr least = emit.scalar(dtype == DType::Bool ? 0 : -kInfinity, dtype);
  require(llvm::equal(op->getOperands(), combiner.getArguments()),
          ErrorKind::Unsupported,
          "a scatter's combiner must be one op on its two arguments");
  switch (op.getFunction()) {
  case hlo::Function::Add:
    return like(least, -0.0);
  case hlo::Function::Subtract:
  case hlo::Function::Or:
    return like(least, 0);
  case hlo::Function::Multiply:
  case hlo::Function::Divide:
    return like(least, 1);
  case hlo::Function::Maximum:
    return least;
  case hlo::Function::Minimum:
    return like(least, kInfinity);
  default:
    fail(ErrorKind::Unsupported, "a scatter cannot combine with ",
         op->getName());
  }
}

/// An overwriting scatter has no neutral update. So each out-of-range write is
/// replaced by a repeat of the last write that is in range, which nothing
/// overwrites. If there is none, it writes the operand's first row back.
/// Returns the new indices and updates.
std::pair<Expr, Expr> repeatLastInRange(const Expr &operand,
                                        const Expr &indices,
                                        const Expr &updates,
                                        const Expr &inRange) {
  Sizes rowShape = updates.sizes().dropFront(inRange.rank());
  Size count = inRange.count();
  Expr last = reduceMax(
      select(flatten(inRange), operand.emitter().iota(count, 0), -1), 0);
  auto lastOf = [&](const Expr &x, const Sizes &row) {
    return reshape(dynamicSlice(reshape(x, joinSizes({count, row})),
                                {max(last, 0)}, joinSizes({1, row})),
                   row);
  };
  Expr firstRow = operand;
  while (firstRow.rank() > std::ssize(rowShape))
    firstRow = at(firstRow, 0);
  return {selectRows(inRange, indices,
                     select(last >= 0, lastOf(indices, indices.extent(-1)), 0)),
          selectRows(inRange, updates,
                     select(last >= 0, lastOf(updates, rowShape), firstRow))};
}

/// Whether `value` may depend on `source`, so that a fused loop could read
/// `source` while it stores `value`.
bool mayReadWhileStored(Value value, Value source) {
  // An unbounded search would make the export of a long program quadratic.
  constexpr size_t kMaxSearched = 128;
  while (auto reshape = source.getDefiningOp<hlo::ReshapeOp>())
    source = reshape.getOperand();
  SetVector<Value> inputs;
  inputs.insert(value);
  for (size_t next = 0; next != inputs.size(); ++next) {
    if (inputs[next] == source || next == kMaxSearched)
      return true;
    if (Operation *op = inputs[next].getDefiningOp())
      inputs.insert_range(op->getOperands());
  }
  return false;
}

} // namespace

void clampIndices(Emitter &emit, hlo::GatherOp gather) {
  Expr indices(emit, gather.getStartIndices());
  Expr last = lastStarts(indices, gather.getOperand(), gather.getSliceSizes(),
                         gather.getDimensionNumbers().getStartIndexMap());
  if (findInRange(indices, last))
    gather.getStartIndicesMutable().set(clamp(indices, 0, last).value());
}

void keepInRange(Emitter &emit, hlo::ScatterOp scatter) {
  Expr operand(emit, scatter.getOperand());
  Expr indices(emit, scatter.getScatterIndices());
  Expr updates(emit, scatter.getUpdates());
  Expr inRange = findInRange(
      indices,
      lastStarts(
          indices, operand.value(), scatter.getWindow(),
          scatter.getScatterDimensionNumbers().getScatterDimsToOperandDims()));
  if (!inRange)
    return;
  if (Expr neutral = neutralUpdate(emit, scatter.getBody().front())) {
    indices = selectRows(inRange, indices, 0);
    updates = selectRows(inRange, updates, neutral);
  } else {
    std::tie(indices, updates) =
        repeatLastInRange(operand, indices, updates, inRange);
  }
  scatter.getScatterIndicesMutable().set(indices.value());
  scatter.getUpdatesMutable().set(updates.value());
}

// IREE copies a slice of a tensor straight to another place in it, and so reads
// elements that it has already overwritten.
void separateUpdate(Emitter &emit, hlo::DynamicUpdateSliceOp write) {
  // IREE has no barrier for an open tensor, whose write becomes a scatter.
  if (!isOpen(write.getUpdate()) &&
      mayReadWhileStored(write.getUpdate(), write.getOperand()))
    write.getUpdateMutable().set(hlo::OptimizationBarrierOp::create(
        emit.builder, emit.loc, write.getUpdate()));
}

} // namespace statelift::portable
