// Moves the ops that follow a contraction into its epilogue. Bias, batch norm,
// a residual, a ReLU and the next convolution's padding each cost a pass over
// memory, but next to nothing while a tile is still in registers. The steps
// are done in the order of the ops, but a scale and a shift round only once.

#include "Engine/Rewrite/Contract.h"
#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;
using StepKind = EpilogueStep::Kind;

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

bool absorbStep(Epilogue &epilogue, OpOperand &use) {
  Operation *op = use.getOwner();
  auto &steps = epilogue.steps;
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
  if (Value period = emitPeriod(builder, other, epilogue.channels)) {
    steps.push_back({isa<MultiplyOp>(op) ? StepKind::Scale : StepKind::Shift});
    epilogue.extras.push_back(subtracts ? emitShaped<NegateOp>(builder, period)
                                        : period);
    return true;
  }
  // A broadcast would have to be written out.
  if (!isa<AddOp>(op) || storageOf(other).getDefiningOp<BroadcastOp>())
    return false;
  steps.push_back({StepKind::Add});
  epilogue.extras.push_back(other);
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
  Size channels = contract.epilogue.channels;
  if (!filler || !filler->isPosZero() ||
      !llvm::all_of(pad.getInteriorPadding(), std::logical_not()) ||
      rankOf(pad) == 0 || !sizesOf(pad).back().is(channels) ||
      !sizesOf(pad.getOperand()).back().is(channels) ||
      llvm::any_of(contract.epilogue.steps, [](EpilogueStep step) {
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

/// Adds to `epilogue` as many as it can of the ops that follow `result`, and
/// then any pad that `takesPad` accepts. Returns the result of the last one.
Value absorbInto(Epilogue &epilogue, Value result,
                 function_ref<bool(PadOp)> takesPad) {
  for (Value value = result; value.hasOneUse();) {
    OpOperand &use = *value.use_begin();
    Operation *user = use.getOwner();
    if (user->getBlock() != value.getParentBlock())
      break;
    if (auto pad = dyn_cast<PadOp>(user);
        pad && use.getOperandNumber() == 0 && takesPad(pad))
      return pad;
    if (absorbStep(epilogue, use))
      result = user->getResult(0);
    else if (!isa<ReshapeOp>(user))
      break;
    value = user->getResult(0);
  }
  return result;
}

void absorbInto(library::ContractOp op) {
  Contract contract = Contract::of(op);
  Value last = absorbInto(contract.epilogue, op,
                          [&](PadOp pad) { return absorbPad(contract, pad); });
  OpBuilder builder(last.getDefiningOp());
  if (last != op)
    last.replaceAllUsesWith(
        contract.emit(builder, op.getLoc(), last.getType()));
}

void absorbInto(library::ConvolveOp op) {
  Epilogue epilogue = Epilogue::of(op);
  Value last = absorbInto(epilogue, op, [](PadOp) { return false; });
  if (last == op)
    return;
  OpBuilder builder(last.getDefiningOp());
  auto grown = cast<library::ConvolveOp>(builder.clone(*op));
  grown.getExtrasMutable().assign(epilogue.extras);
  grown.setStepsAttr(epilogue.stepNames(builder));
  grown.setBounds(epilogue.bounds());
  grown.getResult().setType(cast<TensorType>(last.getType()));
  last.replaceAllUsesWith(grown);
}

} // namespace

void absorbUsers(func::FuncOp function) {
  SmallVector<Operation *> calls;
  function.walk([&](Operation *op) {
    if (isa<library::ContractOp, library::ConvolveOp>(op))
      calls.push_back(op);
  });
  for (Operation *call : calls) {
    if (auto contract = dyn_cast<library::ContractOp>(call))
      absorbInto(contract);
    else
      absorbInto(cast<library::ConvolveOp>(call));
  }
  eraseDeadOps(function);
}

} // namespace statelift::engine
