// Converts between our dtypes and tensors and MLIR's types and attributes.
#pragma once

#include "IR/Mlir.h"
#include "Sizes/Size.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "statelift/Tensor.h"

namespace statelift {

/// Returns the element type of a numeric dtype. Signed integers are signless,
/// as in TensorFlow's dialect and StableHLO.
Type toType(MLIRContext *context, DType dtype);

/// Returns the dtype of a numeric element type, or of a tensor type's elements.
std::optional<DType> toDType(Type type);

/// Throws unless `value` is a tensor of numbers.
DType dtypeOf(Value value);

// A tensor type with open sizes has their samples as its shape, and their
// formulas as its encoding. Each `value` here must be a ranked tensor.

Sizes sizesOf(Value value);
inline int64_t rankOf(Value value) {
  return cast<RankedTensorType>(value.getType()).getRank();
}
/// Returns the number of elements.
inline Size countOf(Value value) { return sizesOf(value).product(); }

// These three return plain numbers, and so pin the value's open sizes.
ArrayRef<int64_t> shapeOf(Value value);
inline int64_t numElements(Value value) { return numElements(shapeOf(value)); }
inline int64_t byteSizeOf(Value value) {
  return numElements(value) * static_cast<int64_t>(sizeOf(dtypeOf(value)));
}

RankedTensorType tensorType(MLIRContext *context, DType dtype,
                            const Sizes &shape);

/// These convert between sizes and the integers of an attribute.
SmallVector<int64_t> encodeSizes(const Sizes &sizes);
Sizes decodeSizes(ArrayRef<int64_t> codes);

DenseElementsAttr toAttribute(MLIRContext *context, const Tensor &tensor);
/// The result may share the attribute's memory, so it must never be written.
Tensor toTensor(DenseElementsAttr attribute);

} // namespace statelift
