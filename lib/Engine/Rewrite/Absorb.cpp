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
Value emitPeriod(OpBuilder &builder, Value value, Size channels) {
  MLIRContext *context = builder.getContext();
  if (DenseElementsAttr constant = constantOf(value);
      constant && constant.isSplat())
    return ConstantOp::create(
        builder, value.getLoc(),
        constant.resizeSplat(tensorType(context, dtypeOf(value), channels)));
  auto broadcast = storageOf(value).getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return nullptr;
  Sizes period = sizesOf(broadcast);
  while (!period.empty() && !period.product().is(channels))
    period = period.dropFront();
  int64_t first = rankOf(broadcast) - std::ssize(period);
  Value source = broadcast.getOperand();
  Sizes sizes;
  Shape dimensions;
  for (auto [size, d] :
       llvm::zip(sizesOf(source), broadcast.getBroadcastDimensions())) {
    if (size.is(1))
      continue;
    sizes.push_back(size);
    dimensions.push_back(d - first);
  }
  if (!period.product().is(channels) ||
      llvm::any_of(dimensions, [](int64_t d) { return d < 0; }))
    return nullptr;
  if (countOf(source).is(channels) && llvm::is_sorted(dimensions))
    return source;
  return BroadcastOp::create(builder, value.getLoc(),
                             tensorType(context, dtypeOf(value), period),
                             emitReshape(builder, source, sizes), dimensions);
}

bool absorbStep(Contract &contract, OpOperand &use) {
  Operation *op = use.getOwner();
  auto &steps = contract.steps;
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
  if (Value period = emitPeriod(builder, other, contract.channels)) {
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
  Sizes shape = sizesOf(pad.getOperand());
  Sizes strides = shape.rowMajorStrides();
  Sizes newStrides = sizesOf(pad).rowMajorStrides();
  Sizes last = Sizes::filled(shape.size());
  auto move = [&](Size &offset, Size times) {
    Size moved = 0;
    for (size_t d = 0; d < shape.size(); ++d) {
      Size index = offset < strides[d] ? 0 : floorDiv(offset, strides[d]);
      offset -= index * strides[d];
      last[d] += index * times;
      moved += index * newStrides[d];
    }
    offset = moved;
  };
  move(nest.start.out, 1);
  for (Axis &axis : nest.axes)
    move(axis.step.out, axis.size - 1);
  for (auto [low, stride] : llvm::zip(pad.getEdgePaddingLow(), newStrides))
    nest.start.out += low * stride;
  return llvm::equal(last, shape, std::less());
}

bool absorbPad(Contract &contract, PadOp pad) {
  std::optional<APFloat> filler = uniformValue(pad.getPaddingValue());
  Size channels = contract.channels;
  if (!filler || !filler->isPosZero() ||
      !llvm::all_of(pad.getInteriorPadding(), std::logical_not()) ||
      rankOf(pad) == 0 || !sizesOf(pad).back().is(channels) ||
      !sizesOf(pad.getOperand()).back().is(channels) ||
      llvm::any_of(contract.steps, [](EpilogueStep step) {
        return step.kind == StepKind::Add;
      }))
    return false;
  auto nests = contract.nests;
  if (!llvm::all_of(nests, [&](Nest &nest) { return moveInto(pad, nest); }))
    return false;
  contract.nests = std::move(nests);
  contract.low = pad.getEdgePaddingLow();
  contract.high = pad.getEdgePaddingHigh();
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
