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

/// The type of a handle to a variable of type `held`.
TensorType handleTo(TensorType held);
/// The type that a handle says its variable has, or null.
TensorType heldType(Type handle);

/// Whether one tensor could have both types.
bool areCompatible(Type a, Type b);
/// Of two compatible types, the one that says all that either says.
TensorType refine(TensorType a, TensorType b);

ShapeAttr shapeAttrOf(TensorType type);
TensorType withShape(Type element, ShapeAttr shape);

} // namespace statelift::tf
