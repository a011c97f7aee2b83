// Moves the ops that follow a contraction into its epilogue. Bias, batch norm,
// a residual, a ReLU and the next convolution's padding each cost a pass over
// memory, but next to nothing while a tile is still in registers. The steps
// round as the ops do, and in the same order.

#include "Engine/Rewrite/Contract.h"
#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;
using StepKind = EpilogueStep::Kind;

/// Returns the value of a splat constant, or of a broadcast of one.
std::optional<APFloat> uniformValue(Value value) {
  while (isa_and_present<BroadcastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  DenseElementsAttr constant = constantOf(value);
  if (!constant || !constant.isSplat())
    return std::nullopt;
  return constant.getSplatValue<APFloat>();
}

/// Emits one period of a value that repeats every `channels` elements. Returns
/// null if it is not known to repeat.
Value emitPeriod(OpBuilder &builder, Value value, int64_t channels) {
  MLIRContext *context = builder.getContext();
  if (DenseElementsAttr constant = constantOf(value);
      constant && constant.isSplat())
    return ConstantOp::create(
        builder, value.getLoc(),
        constant.resizeSplat(tensorType(context, dtypeOf(value), channels)));
  auto broadcast = storageOf(value).getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return nullptr;
  ArrayRef<int64_t> period = shapeOf(broadcast);
  while (numElements(period) > channels)
    period = period.drop_front();
  int64_t first = std::ssize(shapeOf(broadcast)) - std::ssize(period);
  Value source = broadcast.getOperand();
  Shape sizes;
  Shape dimensions;
  for (auto [size, d] :
       llvm::zip(shapeOf(source), broadcast.getBroadcastDimensions())) {
    if (size == 1)
      continue;
    sizes.push_back(size);
    dimensions.push_back(d - first);
  }
  if (numElements(period) != channels ||
      llvm::any_of(dimensions, [](int64_t d) { return d < 0; }))
    return nullptr;
  if (numElements(source) == channels && llvm::is_sorted(dimensions))
    return source;
  return BroadcastOp::create(builder, value.getLoc(),
                             tensorType(context, dtypeOf(value), period),
                             emitReshape(builder, source, sizes), dimensions);
}

bool absorbStep(Contract &contract, OpOperand &use) {
  Operation *op = use.getOwner();
  auto &steps = contract.epilogue.steps;
  bool subtracts = isa<SubtractOp>(op) && use.getOperandNumber() == 0;
  if (steps.size() == exec::kMaxSteps ||
      !(subtracts || isa<AddOp, MultiplyOp, MaximumOp, MinimumOp>(op)))
    return false;
  Value other = op->getOperand(1 - use.getOperandNumber());

  if (isa<MaximumOp, MinimumOp>(op)) {
    std::optional<APFloat> bound = uniformValue(other);
    if (!bound || bound->isNaN())
      return false;
    steps.push_back({isa<MaximumOp>(op) ? StepKind::AtLeast : StepKind::AtMost,
                     bound->convertToDouble()});
    return true;
  }
  OpBuilder builder(op);
  if (Value period = emitPeriod(builder, other, contract.epilogue.channels)) {
    steps.push_back({isa<MultiplyOp>(op) ? StepKind::Scale : StepKind::Shift});
    contract.extras.push_back(subtracts ? emitShaped<NegateOp>(builder, period)
                                        : period);
    return true;
  }
  // A broadcast would have to be written out.
  if (!isa<AddOp>(op) || storageOf(other).getDefiningOp<BroadcastOp>())
    return false;
  steps.push_back({StepKind::Add});
  contract.extras.push_back(other);
  return true;
}

/// Redirects the nest's output into the result of `pad`. Returns false if one
/// of its loops crosses from one dimension into the next.
bool moveInto(PadOp pad, Nest &nest) {
  ArrayRef<int64_t> shape = shapeOf(pad.getOperand());
  Shape strides = rowMajorStrides(shape);
  Shape newStrides = rowMajorStrides(shapeOf(pad));
  Shape last(shape.size());
  auto move = [&](int64_t &offset, int64_t times) {
    int64_t moved = 0;
    for (size_t d = 0; d < shape.size(); ++d) {
      int64_t index = offset / strides[d];
      offset %= strides[d];
      last[d] += index * times;
      moved += index * newStrides[d];
    }
    offset = moved;
  };
  move(nest.start.out, 1);
  for (exec::Axis &axis : nest.axes)
    move(axis.step.out, axis.size - 1);
  for (auto [low, stride] :
       llvm::zip(pad.getEdgePaddingLow().pin(), newStrides))
    nest.start.out += low * stride;
  return llvm::equal(last, shape, std::less());
}

bool absorbPad(Contract &contract, PadOp pad) {
  std::optional<APFloat> filler = uniformValue(pad.getPaddingValue());
  int64_t channels = contract.epilogue.channels;
  if (!filler || !filler->isPosZero() ||
      !llvm::all_of(pad.getInteriorPadding(), std::logical_not()) ||
      shapeOf(pad).empty() || shapeOf(pad).back() != channels ||
      shapeOf(pad.getOperand()).back() != channels ||
      llvm::any_of(contract.epilogue.steps, [](EpilogueStep step) {
        return step.kind == StepKind::Add;
      }))
    return false;
  auto nests = contract.nests;
  if (!llvm::all_of(nests, [&](Nest &nest) { return moveInto(pad, nest); }))
    return false;
  contract.nests = std::move(nests);
  contract.low = pad.getEdgePaddingLow().pin();
  contract.high = pad.getEdgePaddingHigh().pin();
  return true;
}

} // namespace

Value absorbUsers(Contract &contract, Value result) {
  for (Value value = result; value.hasOneUse();) {
    OpOperand &use = *value.use_begin();
    Operation *user = use.getOwner();
    if (user->getBlock() != value.getParentBlock())
      break;
    if (auto pad = dyn_cast<PadOp>(user);
        pad && use.getOperandNumber() == 0 && absorbPad(contract, pad))
      return pad;
    if (absorbStep(contract, use))
      result = user->getResult(0);
    else if (!isa<ReshapeOp>(user))
      break;
    value = user->getResult(0);
  }
  return result;
}

} // namespace statelift::engine
