// Every sequence of passes that the product runs.

#include "Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

namespace statelift {
namespace {

void addLiftOutlineMerge(OpPassManager &passes) {
  passes.addPass(createResourceOpLifting({.strict = true}));
  // With variables as values, more turns out to be unused or never changed.
  passes.addPass(createPrune());
  passes.addPass(createClusterOutlining());
  passes.addPass(createClusterToExecute());
  passes.addPass(createMergeVariablesWithExecute());
}

/// Leaves the ops that cannot be compiled between several execute ops, and
/// control flow as it is.
void addSplitPipeline(OpPassManager &passes) {
  passes.addPass(createCluster({.host = true}));
  addLiftOutlineMerge(passes);
  passes.addPass(createSnapshotReads());
}

/// Leaves each host function as a graph of single-op islands.
void addGraphPipeline(OpPassManager &passes) {
  passes.addPass(createOutlineControlFlow());
  passes.addPass(createWrapInGraphs());
  passes.addPass(createBreakUpIslands());
}

} // namespace

void addNormalizePipeline(OpPassManager &passes) {
  passes.addPass(createInline());
  passes.addPass(createDecomposeResourceOps());
  passes.addPass(createMaskReducedPositions());
  passes.addPass(createPrune());
}

void addBoundingPipeline(OpPassManager &passes) {
  passes.addPass(createMarkKnownSelections());
  passes.addPass(createPadUnique());
}

void addBridgePipeline(OpPassManager &passes) {
  passes.addPass(createCluster());
  addLiftOutlineMerge(passes);
  addClusterPipeline(passes);
}

void addHostPipeline(OpPassManager &passes, bool chains) {
  addSplitPipeline(passes);
  addGraphPipeline(passes);
  if (chains)
    passes.addPass(createControlToDataOutputs());
}

void addClusterPipeline(OpPassManager &passes) {
  passes.addPass(createLegalizeControlFlow());
}

void addDryRunPipeline(OpPassManager &passes) {
  addSplitPipeline(passes);
  addClusterPipeline(passes);
  passes.addPass(createPrune());
}

void addInspectionPipeline(OpPassManager &passes, bool isWhole) {
  (isWhole ? addBridgePipeline : addSplitPipeline)(passes);
  addGraphPipeline(passes);
}

void registerPipelines() {
  PassPipelineRegistration<>(
      "statelift-normalize",
      "Inlines, rewrites ops into plainer ones, and prunes",
      addNormalizePipeline);
  PassPipelineRegistration<>("statelift-bridge",
                             "Clusters, lifts, outlines, merges and legalizes",
                             addBridgePipeline);
  PassPipelineRegistration<>(
      "statelift-split", "Clusters around host ops, lifts, outlines and merges",
      addSplitPipeline);
  PassPipelineRegistration<>("statelift-to-graphs",
                             "Turns host functions into graphs of islands",
                             addGraphPipeline);
  PassPipelineRegistration<>(
      "statelift-host", "Splits, makes graphs, and chains their loops",
      [](OpPassManager &passes) { addHostPipeline(passes, /*chains=*/true); });
}

} // namespace statelift
