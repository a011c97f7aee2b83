#pragma once

#include "IR/Mlir.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"

#include "Dialect/Executor/Ops.dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Dialect/Executor/Ops.typedef.h.inc"
#define GET_OP_CLASSES
#include "Dialect/Executor/Ops.op.h.inc"

namespace statelift::executor {

inline bool isControl(Value value) { return isa<ControlType>(value.getType()); }

/// Moves `op` into a new island of its own. Uses of its results are left for
/// the caller to redirect.
IslandOp wrapInIsland(OpBuilder &builder, Operation *op,
                      ValueRange controlInputs = {});

} // namespace statelift::executor
