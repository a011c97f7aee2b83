#include "Engine/Rewrite/Rewriting.h"

#include "Dialect/Library/Ops.h"
#include "mlir/IR/Iterators.h"

namespace statelift::engine {

using namespace hlo;

bool isInvariant(Value value, WhileOp loop) {
  return !loop->isAncestor(value.getParentRegion()->getParentOp());
}

bool isWeight(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument)
    return constantOf(value) && !isRealSplat(value);
  auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return function &&
         function.getArgAttr(argument.getArgNumber(), library::kUnwritten);
}

Value storageOf(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getOperand();
  return value;
}

bool isRealSplat(Value constant) {
  return constantOf(constant).isSplat() && !isComplex(dtypeOf(constant));
}

std::optional<APFloat> uniformValue(Value value) {
  while (isa_and_present<BroadcastOp, ReshapeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  DenseElementsAttr constant = constantOf(value);
  if (!constant || !constant.isSplat())
    return std::nullopt;
  return constant.getSplatValue<APFloat>();
}

bool usesLibrary(Operation *op) {
  return isa<SortOp, FftOp>(op) ||
         (isa_and_present<library::LibraryDialect>(op->getDialect()) &&
          !isa<library::DeriveOp>(op));
}

void eraseDeadOps(func::FuncOp function) {
  // Users are visited first, so one walk erases whole chains.
  function->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

Value emitReshape(OpBuilder &builder, Value value, const Sizes &shape) {
  if (sizesOf(value).is(shape))
    return value;
  return ReshapeOp::create(
      builder, value.getLoc(),
      tensorType(builder.getContext(), dtypeOf(value), shape), value);
}

Value emitConvert(OpBuilder &builder, Value value, DType dtype) {
  if (dtypeOf(value) == dtype)
    return value;
  return ConvertOp::create(
      builder, value.getLoc(),
      tensorType(builder.getContext(), dtype, sizesOf(value)), value);
}

Value emitZero(OpBuilder &builder, Value like) {
  Type scalar = tensorType(builder.getContext(), dtypeOf(like), {});
  return ConstantOp::create(builder, like.getLoc(),
                            cast<ElementsAttr>(builder.getZeroAttr(scalar)));
}

Value emitPad(OpBuilder &builder, Value value, const Sizes &low,
              const Sizes &high, ArrayRef<int64_t> interior) {
  Value zero = emitZero(builder, value);
  return emitShaped<PadOp>(builder, value, zero, low, high, interior);
}

} // namespace statelift::engine
