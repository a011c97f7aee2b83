#include "SavedModel/Import/SameInputs.h"

#include "Dialect/TF/NodeBuilder.h"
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

  tf::NodeBuilder b{builder, nodeLocation(builder.getContext(), node, "")};
  auto assertEqual = [&](StringRef view, Type element) {
    Value same =
        b.op("Equal", {b.op(view, first, element), b.op(view, second, element)},
             builder.getI1Type(),
             {{"incompatible_shape_error", builder.getBoolAttr(false)}});
    Value flat = b.apply("Reshape", {same, b.vector(-1)});
    b.assertThat(b.apply("All", {flat, b.vector(0)}), problem);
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
