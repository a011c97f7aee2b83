#pragma once

#include "IR/Mlir.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "Dialect/Statelift/Ops.dialect.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Statelift/Ops.op.h.inc"

namespace statelift {

/// On an argument: the index of the result that replaces it in memory.
inline constexpr StringLiteral kAliasingOutput = "tf.aliasing_output";
/// On an argument: it is there to be overwritten, and is never read.
inline constexpr StringLiteral kWriteOnly = "statelift.write_only";
/// On a tf.VarHandleOp: the variable always has a value.
inline constexpr StringLiteral kInitialized = "statelift.initialized";

/// The result that the function's `argument` is marked as aliasing, if any.
std::optional<unsigned> aliasedResult(FunctionOpInterface function,
                                      unsigned argument);
/// Those of `results`, one for each of the function's, that alias no argument.
SmallVector<Value> unaliasedResults(FunctionOpInterface function,
                                    ValueRange results);

} // namespace statelift
