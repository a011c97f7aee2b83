#pragma once

#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

/// Throws Error unless `function` is StableHLO of static shapes.
void requireSupported(func::FuncOp function);

/// What --statelift-engine-prepare does.
void prepare(func::FuncOp function);

// Its stages.

void hoistInvariants(func::FuncOp function);

/// Rewrites ops into others that make better kernels.
void reformulate(func::FuncOp function);

/// Reorders the ops of `function`: checks early, overwrites late.
void schedule(func::FuncOp function);

} // namespace statelift::engine
