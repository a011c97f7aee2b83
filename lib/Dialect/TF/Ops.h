#pragma once

#include "Dialect/TF/Types.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"

#include "Dialect/TF/Ops.dialect.h.inc"
#define GET_OP_CLASSES
#include "Dialect/TF/Ops.op.h.inc"

namespace statelift::tf {

/// The name that TensorFlow knows the op by, or "" if it is not a tf op.
StringRef opName(Operation *op);

/// Ends the name of a variable op that has been rewritten to take the values of
/// its variables, and to give their new values after its other results.
inline constexpr StringLiteral kOnValues = ".values";

/// Creates a tf op, declared or not, by that name.
Operation *create(OpBuilder &builder, Location loc, StringRef name,
                  ValueRange operands, TypeRange results,
                  ArrayRef<NamedAttribute> attributes = {});

/// A tf.Const of rank zero.
Value scalar(OpBuilder &builder, Location loc, TypedAttr value);

/// `value`, cast if it has another type.
Value castTo(OpBuilder &builder, Value value, Type type);
SmallVector<Value> castTo(OpBuilder &builder, ValueRange values,
                          TypeRange types);

/// `value` as the `tensor<i1>` that tf.ToBool makes of it.
Value toPredicate(OpBuilder &builder, Value value);

bool takesHandles(Operation *op);
bool givesHandles(Operation *op);

/// Whether each result is the operand at the same index, unchanged.
bool isIdentity(Operation *op);
/// The value that `value` is an identity of, or itself.
Value stripIdentities(Value value);

} // namespace statelift::tf
