#include "Transforms/ControlFlow/HloForm.h"

#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/OpIds.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

/// Converts `value` to a predicate as tf.ToBool does. It emits StableHLO if the
/// shape is static, and a tf.ToBool otherwise.
Value predicateOf(OpBuilder &builder, Value value) {
  if (auto toBool = value.getDefiningOp<tf::ToBoolOp>())
    value = toBool.getInput();
  auto type = cast<TensorType>(value.getType());
  auto scalar = RankedTensorType::get({}, builder.getI1Type());
  if (type == scalar || !type.hasStaticShape() ||
      !type.getElementType().isIntOrFloat())
    return tf::toPredicate(builder, value);
  Location loc = value.getLoc();
  if (type.getRank() != 0)
    return hlo::ConstantOp::create(
        builder, loc,
        DenseElementsAttr::get(scalar, type.getNumElements() != 0));
  Value zero = hlo::ConstantOp::create(
      builder, loc, cast<ElementsAttr>(builder.getZeroAttr(type)));
  return hlo::CompareOp::create(builder, loc, scalar, value, zero,
                                hlo::Direction::NE);
}

void makePredicate(OpOperand &use) {
  OpBuilder builder(use.getOwner());
  auto toBool = use.get().getDefiningOp<tf::ToBoolOp>();
  use.set(predicateOf(builder, use.get()));
  if (toBool && toBool->use_empty())
    toBool.erase();
}

void castOperands(Operation &op, TypeRange types) {
  OpBuilder builder(&op);
  op.setOperands(tf::castTo(builder, op.getOperands(), types));
}

/// Returns the most specific tensor type that both types are instances of.
Type cover(Type first, Type second) {
  auto a = cast<TensorType>(first);
  auto b = cast<TensorType>(second);
  if (!a.hasRank() || !b.hasRank() || a.getRank() != b.getRank())
    return UnrankedTensorType::get(a.getElementType());
  SmallVector<int64_t> sizes;
  for (auto [x, y] : llvm::zip(a.getShape(), b.getShape()))
    sizes.push_back(x == y ? x : ShapedType::kDynamic);
  return a.clone(sizes);
}

/// Changes `value` to a less specific type, and casts it back to the old type
/// for its users.
void widen(Value value, Type type) {
  Type old = value.getType();
  if (old == type)
    return;
  value.setType(type);
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Value narrow = tf::castTo(builder, value, old);
  value.replaceAllUsesExcept(narrow, narrow.getDefiningOp());
}

Operation *conformLoop(Operation *loop) {
  dropPassthrough(loop);
  Block &cond = loop->getRegion(0).front();
  Block &body = loop->getRegion(1).front();
  makePredicate(cond.back().getOpOperand(0));
  SmallVector<Type> types(loop->getResultTypes());
  for (TypeRange others :
       {TypeRange(loop->getOperandTypes()), TypeRange(cond.getArgumentTypes()),
        TypeRange(body.getArgumentTypes()),
        TypeRange(body.back().getOperandTypes())})
    for (auto [type, other] : llvm::zip(types, others))
      type = cover(type, other);
  for (ValueRange values :
       {ValueRange(cond.getArguments()), ValueRange(body.getArguments()),
        ValueRange(loop->getResults())})
    for (auto [value, type] : llvm::zip(values, types))
      widen(value, type);
  castOperands(*loop, types);
  castOperands(body.back(), types);

  SmallVector<Value> captures = capturesOf(loop->getRegions());
  for (Block *block : {&cond, &body}) {
    for (Value capture : captures)
      block->addArgument(capture.getType(), capture.getLoc());
    replaceCaptures(*block->getParent(), captures,
                    block->getArguments().take_back(captures.size()));
  }
  body.back().insertOperands(types.size(),
                             body.getArguments().take_back(captures.size()));
  return extend(loop, captures, ValueRange(captures).getTypes());
}

} // namespace

Operation *conformToHlo(Operation *op) {
  if (tf::isLoop(op))
    return conformLoop(op);
  if (isa<tf::IfRegionOp>(op))
    makePredicate(op->getOpOperand(0));
  else
    castOperands(
        *op, RankedTensorType::get({}, IntegerType::get(op->getContext(), 32)));
  for (Region &branch : op->getRegions())
    castOperands(branch.front().back(), op->getResultTypes());
  return op;
}

Operation *moveToDialect(Operation *op, StringRef dialect, ValueRange operands,
                         TypeRange results) {
  StringRef name = tf::isLoop(op)            ? ".while"
                   : isa<tf::IfRegionOp>(op) ? ".if"
                                             : ".case";
  OperationState state(op->getLoc(), (dialect + name).str(), operands, results);
  if (Attribute id = op->getAttr(kOpId))
    state.addAttribute(kOpId, id);
  for (Region &region : op->getRegions()) {
    Operation &yield = region.front().back();
    OpBuilder builder(&yield);
    builder.create(yield.getLoc(), builder.getStringAttr(dialect + ".return"),
                   yield.getOperands());
    yield.erase();
    state.addRegion()->takeBody(region);
  }
  return OpBuilder(op).create(state);
}

} // namespace statelift
