#include "Export/Passes.h"
#include "Lowering/Builder/StrictFloat.h"
#include "llvm/ADT/SetVector.h"

namespace statelift {
namespace {

using namespace hlo;
using namespace lowering;

bool picksFloat(Operation *op) {
  return isa<MaximumOp, MinimumOp>(op) && isFloat(dtypeOf(op->getResult(0)));
}

template <typename Op>
Op findUser(Operation *op) {
  auto user = llvm::find_if(op->getUsers(), llvm::IsaPred<Op>);
  return user == op->user_end() ? Op() : cast<Op>(*user);
}

/// Whether `reduce` is the maximum that a softmax subtracts from its input. A
/// NaN then reaches the softmax's sum anyway.
bool shiftsSoftmax(ReduceOp reduce) {
  Operation *op = reduce;
  do {
    if (!op->hasOneUse())
      return false;
    op = *op->user_begin();
  } while (isa<ReshapeOp, BroadcastOp>(op));
  if (!isa<SubtractOp>(op) || op->getOperand(0) != reduce.getInputs()[0])
    return false;
  auto weights = findUser<ExpOp>(op);
  auto total = weights ? findUser<ReduceOp>(weights) : ReduceOp();
  return total && total.getDimensions() == reduce.getDimensions();
}

/// Adds a second reduction that looks for NaN. The first keeps its plain
/// combiner, since XLA can complete no other kind across devices.
void lookForNan(Emitter &emit, ReduceOp reduce) {
  emit.builder.setInsertionPointAfter(reduce);
  Value extreme = reduce.getResult(0);
  Expr hasNan = reduceMax(isNan(Expr(emit, reduce.getInputs()[0])),
                          reduce.getDimensions());
  auto uses = llvm::to_vector(llvm::make_pointer_range(extreme.getUses()));
  Value kept = select(hasNan, kNaN, Expr(emit, extreme)).value();
  for (OpOperand *use : uses)
    use->set(kept);
}

/// Replaces a maximum or a minimum by a select, which XLA does not drop a NaN
/// from.
void makeChoice(Emitter &emit, Operation *op) {
  emit.builder.setInsertionPoint(op);
  Expr a(emit, op->getOperand(0));
  Expr b(emit, op->getOperand(1));
  Expr wins = isa<MaximumOp>(op) ? b > a : b < a;
  op->getResult(0).replaceAllUsesWith(select(wins | isNan(b), b, a).value());
  op->erase();
}

bool isMask(Value value) {
  while (isa_and_present<BroadcastOp, ReshapeOp, TransposeOp>(
      value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto convert = value.getDefiningOp<ConvertOp>();
  return convert && dtypeOf(convert.getOperand()) == DType::Bool;
}

void keepInProduct(Emitter &emit, MultiplyOp product) {
  Expr x(emit, product->getOperand(0));
  Expr mask(emit, product->getOperand(1));
  if (isMask(x.value()))
    std::swap(x, mask);
  if (!isFloat(x.dtype()) || !isMask(mask.value()))
    return;
  emit.builder.setInsertionPoint(product);
  product.replaceAllUsesWith(timesMask(x, mask != 0).value());
  product.erase();
}

void keepInReductions(Emitter &emit, func::FuncOp function) {
  llvm::SetVector<Operation *> fused;
  function.walk([&](ReduceOp reduce) {
    if (reduce.getNumResults() == 1)
      fused.insert(reduce);
  });
  for (size_t i = 0; i < fused.size(); ++i)
    for (Value operand : fused[i]->getOperands())
      if (isa_and_present<ElementwiseOp, BroadcastOp, ConcatenateOp, PadOp,
                          ReshapeOp, SliceOp, TransposeOp>(
              operand.getDefiningOp()))
        fused.insert(operand.getDefiningOp());

  for (Operation *op : fused) {
    if (picksFloat(op))
      makeChoice(emit, op);
    else if (auto reduce = dyn_cast<ReduceOp>(op);
             reduce && picksFloat(&reduce.getBody().front().front()) &&
             !shiftsSoftmax(reduce))
      lookForNan(emit, reduce);
  }
}

} // namespace

void keepNan(func::FuncOp function) {
  Emitter emit(function.front());
  keepInReductions(emit, function);
  function.walk([&](MultiplyOp product) { keepInProduct(emit, product); });
}

} // namespace statelift
