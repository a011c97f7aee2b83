#include "Dialect/TF/ControlFlow.h"
#include "Support/Limits.h"
#include "Transforms/Passes.h"
#include "Transforms/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_INLINE
#include "Transforms/Passes.h.inc"

namespace {

/// Replaces an op that runs its one region once by the ops in it.
void dissolve(Operation *op) {
  Block &body = op->getRegion(0).front();
  for (auto [result, returned] :
       llvm::zip(op->getResults(), body.back().getOperands()))
    replaceCompatible(result, returned);
  body.back().erase();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         body.getOperations());
  op->erase();
}

LogicalResult flatten(Block &block, Inliner &inliner, int depth) {
  if (depth > kMaxNesting)
    return block.getParentOp()->emitError()
           << "branches and loops are nested beyond the limit of "
           << kMaxNesting;
  // What replaces an op is put before it, and is visited in its turn.
  for (Operation *done = nullptr; done != &block.back();) {
    Operation *op = done ? done->getNextNode() : &block.front();
    if (tf::isFunctional(op)) {
      if (failed(inliner.expand(op)))
        return failure();
    } else if (isa<device::ClusterOp, device::LaunchOp>(op)) {
      dissolve(op);
    } else {
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          if (!inner.empty() && failed(flatten(inner, inliner, depth + 1)))
            return failure();
      done = op;
    }
  }
  return success();
}

void forwardIdentities(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (!tf::isIdentity(op))
      return;
    for (auto [result, operand] :
         llvm::zip(op->getResults(), op->getOperands()))
      replaceCompatible(result, operand);
    op->erase();
  });
}

struct Inline : impl::InlineBase<Inline> {
  void runOnOperation() override {
    CallGraph calls(getOperation());
    for (func::FuncOp function : calls.calleesFirst()) {
      if (function.isPrivate())
        continue;
      Inliner inliner(calls);
      for (Block &block : function)
        if (failed(flatten(block, inliner, 0)))
          return signalPassFailure();
      forwardIdentities(function);
    }
    for (func::FuncOp function : calls.calleesFirst())
      if (function.isPrivate())
        function.erase();
  }
};

} // namespace
} // namespace statelift
