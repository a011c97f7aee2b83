#pragma once

#include "IR/Attributes.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Statelift/Ops.dialect.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Statelift/Ops.op.h.inc"

namespace statelift {

/// An argument attribute that holds the index of the result which takes over
/// the argument's buffer.
inline constexpr StringLiteral kAliasingOutput = "tf.aliasing_output";
/// Marks an argument that is never read, and exists only to be overwritten.
inline constexpr StringLiteral kWriteOnly = "statelift.write_only";
/// Marks a tf.VarHandleOp whose variable always has a value.
inline constexpr StringLiteral kInitialized = "statelift.initialized";

/// Returns the index of the result that aliases the function's `argument`, if
/// any does.
std::optional<unsigned> aliasedResult(FunctionOpInterface function,
                                      unsigned argument);
/// Given a value for each of the function's results, returns those whose
/// results alias no argument.
SmallVector<Value> unaliasedResults(FunctionOpInterface function,
                                    ValueRange results);

} // namespace statelift
