#include "Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

namespace statelift {

void addNormalizePipeline(OpPassManager &passes) {
  passes.addPass(createInline());
  passes.addPass(createDecomposeResourceOps());
  passes.addPass(createPrune());
}

void addBridgePipeline(OpPassManager &passes) {
  passes.addPass(createCluster());
  passes.addPass(createResourceOpLifting({.strict = true}));
  // With variables as values, more turns out to be unused or never changed.
  passes.addPass(createPrune());
  passes.addPass(createClusterOutlining());
  passes.addPass(createClusterToExecute());
  passes.addPass(createMergeVariablesWithExecute());
  passes.addPass(createLegalizeControlFlow());
}

void registerPipelines() {
  PassPipelineRegistration<>("statelift-normalize",
                             "Inlines, decomposes variable ops, and prunes",
                             addNormalizePipeline);
  PassPipelineRegistration<>("statelift-bridge",
                             "Clusters, lifts, outlines, merges and legalizes",
                             addBridgePipeline);
}

} // namespace statelift
