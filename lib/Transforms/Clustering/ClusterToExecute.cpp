#include "Transforms/Passes.h"

namespace statelift {

#define GEN_PASS_DEF_CLUSTERTOEXECUTE
#include "Transforms/Passes.h.inc"

namespace {

struct ClusterToExecute : impl::ClusterToExecuteBase<ClusterToExecute> {
  void runOnOperation() override {
    getOperation().walk([](device::ClusterFuncOp cluster) {
      OpBuilder builder(cluster);
      cluster.replaceAllUsesWith(
          ExecuteOp::create(builder, cluster.getLoc(), cluster.getResultTypes(),
                            cluster.getFuncAttr(), cluster.getArgs()));
      cluster.erase();
    });
  }
};

} // namespace
} // namespace statelift
