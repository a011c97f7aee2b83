#include "Dialect/TF/NodeBuilder.h"

#include "mlir/IR/TypeUtilities.h"

namespace statelift::tf {

Value NodeBuilder::op(StringRef name, ValueRange operands, Type element,
                      ArrayRef<NamedAttribute> attributes) const {
  return create(builder, loc, name, operands, UnrankedTensorType::get(element),
                attributes)
      ->getResult(0);
}

Value NodeBuilder::apply(StringRef name, ValueRange operands,
                         ArrayRef<NamedAttribute> attributes) const {
  return op(name, operands, getElementTypeOrSelf(operands[0]), attributes);
}

Value NodeBuilder::constant(ElementsAttr value) const {
  return op("Const", {}, value.getElementType(), {{"value", value}});
}

Value NodeBuilder::integer(int32_t value) const {
  return scalar(builder, loc, builder.getI32IntegerAttr(value));
}

Value NodeBuilder::vector(ArrayRef<int32_t> values) const {
  return constant(builder.getI32TensorAttr(values));
}

Value NodeBuilder::string(StringRef value) const {
  return constant(DenseStringElementsAttr::get(
      RankedTensorType::get({}, StringType::get(builder.getContext())), value));
}

void NodeBuilder::assertThat(Value condition, StringRef message) const {
  create(builder, loc, "Assert", {condition, string(message)}, {});
}

} // namespace statelift::tf
