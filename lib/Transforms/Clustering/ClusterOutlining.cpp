#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_CLUSTEROUTLINING
#include "Transforms/Passes.h.inc"

namespace {

void outline(device::ClusterOp cluster, StringRef name, SymbolTable &symbols) {
  SmallVector<Value> captures = capturesOf(cluster.getBody());
  func::FuncOp function = moveToFunction(
      cluster.getBody(), captures, cluster.getResultTypes(), name, symbols);
  OpBuilder builder(cluster);
  auto call = device::ClusterFuncOp::create(builder, cluster.getLoc(),
                                            cluster.getResultTypes(),
                                            function.getName(), captures);
  call->setDiscardableAttrs(cluster->getDiscardableAttrDictionary());
  cluster.replaceAllUsesWith(call);
  cluster.erase();
}

struct ClusterOutlining : impl::ClusterOutliningBase<ClusterOutlining> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    SmallVector<device::ClusterOp> clusters;
    getOperation().walk([&](device::ClusterOp op) { clusters.push_back(op); });
    for (auto [index, cluster] : llvm::enumerate(clusters)) {
      auto given =
          cluster->getAttrOfType<StringAttr>("_cluster_outlined_function_name");
      outline(cluster, given ? given.str() : "cluster_" + std::to_string(index),
              symbols);
    }
  }
};

} // namespace
} // namespace statelift
