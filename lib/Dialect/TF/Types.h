#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/Value.h"

#include "Dialect/TF/Types.dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/TF/Types.typedef.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Dialect/TF/Types.attrdef.h.inc"

namespace statelift::tf {

/// Whether this is a tensor of resources.
bool isHandle(Type type);
inline bool isHandle(Value value) { return isHandle(value.getType()); }

/// Returns the type of a handle to a variable of type `held`.
TensorType handleTo(TensorType held);
/// Returns the variable's type that a handle's type declares, or null.
TensorType heldType(Type handle);

/// Whether one tensor could have both types.
bool areCompatible(Type a, Type b);
/// Returns the most specific type that follows from two compatible types.
TensorType refine(TensorType a, TensorType b);

ShapeAttr shapeAttrOf(TensorType type);
TensorType withShape(Type element, ShapeAttr shape);

} // namespace statelift::tf
