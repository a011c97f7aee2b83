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

/// Returns the op's name in TensorFlow, or an empty string if it is not a tf
/// op.
StringRef opName(Operation *op);

/// The suffix of a variable op that has been rewritten to take the values of
/// its variables, and to return their new values after its other results.
inline constexpr StringLiteral kOnValues = ".values";

/// Creates the tf op called `name`, which need not be declared in TableGen.
Operation *create(OpBuilder &builder, Location loc, StringRef name,
                  ValueRange operands, TypeRange results,
                  ArrayRef<NamedAttribute> attributes = {});

/// Creates a tf.Const of rank zero.
Value scalar(OpBuilder &builder, Location loc, TypedAttr value);

/// Returns `value`, through a tf.Cast if it does not have `type`.
Value castTo(OpBuilder &builder, Value value, Type type);
SmallVector<Value> castTo(OpBuilder &builder, ValueRange values,
                          TypeRange types);

/// Returns `value` as a `tensor<i1>`, through a tf.ToBool if it is not one.
Value toPredicate(OpBuilder &builder, Value value);

bool takesHandles(Operation *op);
bool givesHandles(Operation *op);

/// Whether each result is the operand at the same index, unchanged.
bool isIdentity(Operation *op);
/// Follows `value` back through identities, and returns the first value that is
/// not the result of one.
Value stripIdentities(Value value);

} // namespace statelift::tf
