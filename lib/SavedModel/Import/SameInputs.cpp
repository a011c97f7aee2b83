#include "SavedModel/Import/SameInputs.h"

#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "Text/Llvm.h"

namespace statelift {

void assertSameInputs(OpBuilder &builder, StringRef node,
                      const TensorSpec &firstInput, Value first,
                      const TensorSpec &secondInput, Value second) {
  std::string problem =
      text("the inputs '", firstInput.name, "' and '", secondInput.name,
           "' name one tensor, but differ; give both the same value");
  DType dtype = firstInput.dtype;
  require(dtype == secondInput.dtype, ErrorKind::DamagedFile, problem);

  Location loc = nodeLocation(builder.getContext(), node, "");
  auto make = [&](StringRef op, ValueRange operands, Type element,
                  ArrayRef<NamedAttribute> attributes = {}) -> Value {
    return tf::create(builder, loc, op, operands,
                      UnrankedTensorType::get(element), attributes)
        ->getResult(0);
  };
  auto constant = [&](ElementsAttr value) {
    return make("Const", {}, value.getElementType(), {{"value", value}});
  };
  Type flag = builder.getI1Type();
  Value message = constant(DenseStringElementsAttr::get(
      RankedTensorType::get({}, tf::StringType::get(builder.getContext())),
      StringRef(problem)));
  auto assertEqual = [&](StringRef view, Type element) {
    Value same =
        make("Equal", {make(view, first, element), make(view, second, element)},
             flag, {{"incompatible_shape_error", builder.getBoolAttr(false)}});
    Value flat =
        make("Reshape", {same, constant(builder.getI32TensorAttr(-1))}, flag);
    Value all =
        make("All", {flat, constant(builder.getI32TensorAttr(0))}, flag);
    tf::create(builder, loc, "Assert", {all, message}, {});
  };
  assertEqual("Rank", builder.getI32Type());
  assertEqual("Shape", builder.getI32Type());
  // Floats are compared as bits, since a NaN would differ from itself.
  if (isFloat(partOf(dtype)))
    assertEqual("Bitcast", builder.getIntegerType(8 * sizeOf(partOf(dtype))));
  else
    assertEqual("Identity", cast<TensorType>(first.getType()).getElementType());
}

} // namespace statelift
