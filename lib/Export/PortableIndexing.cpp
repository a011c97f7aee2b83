// The specification has a gather clamp its indices, and a scatter skip those
// that are out of range. IREE 3.14 does neither, and reads and writes whatever
// memory they lead to.

#include "Export/PortableForms.h"

namespace statelift::portable {
namespace {

using namespace lowering;

/// For each place in an index vector, the last start from which the window fits
/// the operand, or the largest index that there can be.
Expr lastStarts(const Expr &indices, Value operand, Dims window, Dims axes) {
  int64_t largest = indices.dtype() == DType::Int32 ? INT32_MAX : INT64_MAX;
  Shape starts;
  for (int64_t axis : axes)
    starts.push_back(std::min(shapeOf(operand)[axis] - window[axis], largest));
  return indices.emitter().vector(starts, indices.dtype());
}

/// Whether each index vector is in range, or null if all are known to be.
Expr findInRange(const Expr &indices, const Expr &last) {
  Expr inRange = reduceMin((indices >= 0) & (indices <= last), -1);
  std::optional<Tensor> all = reduceMin(inRange, allAxes(inRange)).constant();
  return all && std::get<uint64_t>(all->get(0)) ? Expr() : inRange;
}

/// `a` where `mask` holds for the first axes, and `b` elsewhere.
Expr selectRows(const Expr &mask, const Expr &a, Term b) {
  return select(broadcastInDim(mask, a.shape(), allAxes(mask)), a, b);
}

/// The update that the combiner takes to no effect, or null if it has none.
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

/// A plain write has no neutral update. So each that is out of range repeats
/// the last that is in range, which no other overwrites. If there is none, it
/// writes the operand's first row back.
std::pair<Expr, Expr> repeatLastInRange(const Expr &operand,
                                        const Expr &indices,
                                        const Expr &updates,
                                        const Expr &inRange) {
  Shape rowShape = Dims(updates.shape()).drop_front(inRange.rank());
  int64_t count = inRange.size();
  Expr last = reduceMax(
      select(flatten(inRange), operand.emitter().iota(count, 0), -1), 0);
  auto lastOf = [&](const Expr &x, Dims row) {
    return reshape(dynamicSlice(reshape(x, join({count, row})), {max(last, 0)},
                                join({1, row})),
                   row);
  };
  Expr firstRow = operand;
  while (firstRow.rank() > std::ssize(rowShape))
    firstRow = at(firstRow, 0);
  return {selectRows(inRange, indices,
                     select(last >= 0, lastOf(indices, indices.dim(-1)), 0)),
          selectRows(inRange, updates,
                     select(last >= 0, lastOf(updates, rowShape), firstRow))};
}

/// Whether `value` may be computed from `source` in the loop that stores it.
bool mayReadWhileStored(Value value, Value source) {
  // To search on would make a long program's export quadratic.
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
  if (mayReadWhileStored(write.getUpdate(), write.getOperand()))
    write.getUpdateMutable().set(hlo::OptimizationBarrierOp::create(
        emit.builder, emit.loc, write.getUpdate()));
}

} // namespace statelift::portable
