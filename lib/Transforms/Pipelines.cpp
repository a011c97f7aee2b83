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

} // namespace

void addNormalizePipeline(OpPassManager &passes) {
  passes.addPass(createInline());
  passes.addPass(createDecomposeResourceOps());
  passes.addPass(createPrune());
}

void addBridgePipeline(OpPassManager &passes) {
  passes.addPass(createCluster());
  addLiftOutlineMerge(passes);
  passes.addPass(createLegalizeControlFlow());
}

void addSplitPipeline(OpPassManager &passes) {
  passes.addPass(createCluster({.host = true}));
  addLiftOutlineMerge(passes);
  passes.addPass(createSnapshotReads());
}

void addGraphPipeline(OpPassManager &passes) {
  passes.addPass(createOutlineControlFlow());
  passes.addPass(createWrapInGraphs());
  passes.addPass(createBreakUpIslands());
}

void registerPipelines() {
  PassPipelineRegistration<>("statelift-normalize",
                             "Inlines, decomposes variable ops, and prunes",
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
}

} // namespace statelift
