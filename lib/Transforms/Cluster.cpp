#include "Transforms/Passes.h"

namespace statelift {

#define GEN_PASS_DEF_CLUSTER
#include "Transforms/Passes.h.inc"

namespace {

void wrapBody(func::FuncOp function) {
  Block &block = function.front();
  Operation &terminator = block.back();
  OpBuilder builder(&terminator);
  auto cluster = device::ClusterOp::create(builder, function.getLoc(),
                                           terminator.getOperandTypes());
  Block *body = builder.createBlock(&cluster.getBody());
  body->getOperations().splice(body->end(), block.getOperations(),
                               block.begin(), cluster->getIterator());
  device::ReturnOp::create(builder, terminator.getLoc(),
                           terminator.getOperands());
  terminator.setOperands(cluster.getResults());
  cluster.walk([&](tf::VarHandleOp handle) {
    if (!handle.isAnonymous())
      handle->moveBefore(cluster);
  });
}

struct Cluster : impl::ClusterBase<Cluster> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic() && function.getBody().hasOneBlock())
        wrapBody(function);
  }
};

} // namespace
} // namespace statelift
