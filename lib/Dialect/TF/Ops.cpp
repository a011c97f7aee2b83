#include "Dialect/TF/Ops.h"

#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/OpTable.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"

#include "Dialect/TF/Ops.dialect.cpp.inc"
#define GET_OP_CLASSES
#include "Dialect/TF/Ops.op.cpp.inc"

namespace statelift::tf {

void TFDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "Dialect/TF/Ops.op.cpp.inc"
      >();
  allowUnknownOperations();
}

bool VarHandleOp::isAnonymous() { return getSharedName() == kAnonymousName; }

StringRef opName(Operation *op) {
  StringRef name = op->getName().getStringRef();
  return name.consume_front("tf.") ? name : "";
}

Operation *create(OpBuilder &builder, Location loc, StringRef name,
                  ValueRange operands, TypeRange results,
                  ArrayRef<NamedAttribute> attributes) {
  return builder.create(loc, builder.getStringAttr("tf." + name), operands,
                        results, attributes);
}

Value scalar(OpBuilder &builder, Location loc, TypedAttr value) {
  auto type = RankedTensorType::get({}, value.getType());
  return ConstOp::create(builder, loc, DenseElementsAttr::get(type, value));
}

Value castTo(OpBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return CastOp::create(builder, value.getLoc(), type, value,
                        builder.getBoolAttr(false));
}

SmallVector<Value> castTo(OpBuilder &builder, ValueRange values,
                          TypeRange types) {
  SmallVector<Value> results;
  for (auto [value, type] : llvm::zip_equal(values, types))
    results.push_back(castTo(builder, value, type));
  return results;
}

Value toPredicate(OpBuilder &builder, Value value) {
  auto type = RankedTensorType::get({}, builder.getI1Type());
  if (value.getType() == type)
    return value;
  return ToBoolOp::create(builder, value.getLoc(), type, value);
}

bool takesHandles(Operation *op) {
  return llvm::any_of(op->getOperands(), [](Value v) { return isHandle(v); });
}

bool givesHandles(Operation *op) {
  return llvm::any_of(op->getResults(), [](Value v) { return isHandle(v); });
}

bool isIdentity(Operation *op) {
  StringRef name = opName(op);
  return (name == "Identity" || name == "IdentityN" || name == "Cast") &&
         llvm::equal(op->getOperandTypes(), op->getResultTypes(),
                     areCompatible);
}

Value stripIdentities(Value value) {
  while (value.getDefiningOp() && isIdentity(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(
        cast<OpResult>(value).getResultNumber());
  return value;
}

} // namespace statelift::tf
