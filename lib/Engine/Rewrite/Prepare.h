// The rewrites that bring StableHLO into the form that the planner takes.
#pragma once

#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

/// Throws Error unless `function` is StableHLO whose sizes are fixed or open.
void requireSupported(func::FuncOp function);

/// Runs all the rewrites below, as --statelift-engine-prepare does.
void prepare(func::FuncOp function);

/// Has each op compute only the part of its result that is read.
void hoistSlices(func::FuncOp function);

/// Turns large products of 8-bit integers into exact ones in float32.
void multiplyIntegersAsFloats(func::FuncOp function);

/// Moves out of loops what does not change in them.
void hoistInvariants(func::FuncOp function);

/// Has a loop read the parts of a cache and of what it appends to that, and not
/// their concatenation.
void avoidAppends(func::FuncOp function);

/// Turns each softmax between two products into a library.attend.
void formAttention(func::FuncOp function);

/// Turns the convolutions that have kernels of their own into library.convolve
/// ops.
void formImageConvolutions(func::FuncOp function);

/// Turns large products and convolutions into library.contract ops, and brings
/// the others into the form that generated loops take.
void formContractions(func::FuncOp function);

/// Rewrites ops into others that make better kernels.
void reformulate(func::FuncOp function);

/// Moves work that depends only on constants and unwritten variables into
/// library.derive ops, whose results are cached between calls.
void deriveValues(func::FuncOp function);

/// Reorders the ops, so that checks come early and overwrites late.
void schedule(func::FuncOp function);

} // namespace statelift::engine
