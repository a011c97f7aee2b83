#pragma once

#include "Dialect/Device/Ops.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/Registry.h"
#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace statelift {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Transforms/Passes.h.inc"

/// What --statelift-prune does, to one function.
void prune(func::FuncOp function);

/// Leaves each public function on its own, with control flow as regions, and no
/// variable ops but reads and assignments.
void addNormalizePipeline(OpPassManager &passes);

/// Leaves each normalized function as a statelift.execute of a pure function,
/// whose control flow is StableHLO's.
void addBridgePipeline(OpPassManager &passes);

/// The same, but with the ops that cannot be compiled left between several
/// execute ops. It leaves control flow as it is.
void addSplitPipeline(OpPassManager &passes);

/// Leaves each host function as a graph of single-op islands.
void addGraphPipeline(OpPassManager &passes);

void registerPipelines();

} // namespace statelift
