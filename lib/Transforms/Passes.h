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

/// Runs --statelift-prune on one function.
void prune(func::FuncOp function);

/// Leaves each public function on its own, with control flow as regions, and no
/// variable ops but reads and assignments.
void addNormalizePipeline(OpPassManager &passes);

/// Gives a normalized function static shapes where its own have a bound, so
/// that it can be exported.
void addBoundingPipeline(OpPassManager &passes);

/// Leaves each normalized function as a statelift.execute of a pure function,
/// whose control flow is StableHLO's.
void addBridgePipeline(OpPassManager &passes);

/// Leaves each normalized function as graphs for the executor, in which the ops
/// that cannot be compiled stand between several execute ops. With `chains`,
/// the iterations of its loops may overlap.
void addHostPipeline(OpPassManager &passes, bool chains);

/// Readies the function of one of those execute ops for lowering.
void addClusterPipeline(OpPassManager &passes);

/// Splits as the host pipeline does, but keeps each function in program order
/// and readies every cluster, so that the clusters can be lowered in turn.
void addDryRunPipeline(OpPassManager &passes);

/// Leaves the graphs that `inspect` shows, for a signature that is one cluster
/// or is split.
void addInspectionPipeline(OpPassManager &passes, bool isWhole);

void registerPipelines();

} // namespace statelift
