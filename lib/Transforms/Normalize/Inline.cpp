#include "Base/Limits.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Normalize/Replicas/Replicas.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Inliner.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_INLINE
#include "Transforms/Passes.h.inc"

namespace {

void replaceAndErase(Operation *op, ValueRange values) {
  for (auto [result, value] : llvm::zip(op->getResults(), values))
    replaceCompatible(result, value);
  op->erase();
}

/// Replaces an op that runs each of its regions once by the ops in those
/// regions. The ops of a parallel_execute can still overlap, where their
/// effects allow.
void dissolve(Operation *op) {
  SmallVector<Value> returned;
  for (Region &region : op->getRegions()) {
    llvm::append_range(returned, tf::yieldedBy(region));
    region.front().back().erase();
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           region.front().getOperations());
  }
  replaceAndErase(op, returned);
}

/// Replaces the op by a copy of its body for each replica.
LogicalResult unroll(device::ReplicateOp op, Inliner &inliner) {
  Block &body = op.getBody().front();
  if (op.getN() > kMaxInlinedOps)
    return refuseInlinedSize(op);
  SmallVector<Value> returned(op.getNumResults());
  for (unsigned replica = 0; replica < op.getN(); ++replica) {
    IRMapping mapping;
    for (BlockArgument argument : body.getArguments()) {
      OperandRange values = op.valuesOf(argument);
      mapping.map(argument, values[replica % values.size()]);
    }
    if (failed(inliner.copyBlock(body, op, mapping)))
      return failure();
    for (auto [index, value] : llvm::enumerate(body.back().getOperands()))
      returned[index * op.getN() + replica] = mapping.lookupOrDefault(value);
  }
  replaceAndErase(op, returned);
  return success();
}

/// Whether `op` is an execute op or a cluster_func that runs the function that
/// it is in. The call graph does not count these ops as calls, and so misses
/// that recursion.
bool executesItsOwnFunction(Operation *op) {
  FlatSymbolRefAttr callee;
  if (auto execute = dyn_cast<ExecuteOp>(op))
    callee = execute.getCalleeAttr();
  else if (auto cluster = dyn_cast<device::ClusterFuncOp>(op))
    callee = cluster.getFuncAttr();
  return callee &&
         callee.getValue() == op->getParentOfType<func::FuncOp>().getName();
}

LogicalResult refuseSelfExecution(Operation *op) {
  InFlightDiagnostic error =
      op->emitError("this op runs the function that it is in, which cannot be "
                    "compiled; write the recursion as a loop");
  error.attachNote(op->getParentOfType<func::FuncOp>().getLoc())
      << "the function is declared here";
  return error;
}

LogicalResult refuseNesting(Operation *innermost) {
  InFlightDiagnostic error =
      innermost->emitError()
      << "branches and loops are nested beyond the limit of " << kMaxNesting;
  Operation *outermost = innermost->getParentOfType<func::FuncOp>()
                             .getBody()
                             .findAncestorOpInRegion(*innermost);
  error.attachNote(outermost->getLoc()) << "the outermost one is here";
  return error;
}

LogicalResult flatten(Block &block, Inliner &inliner, int depth) {
  if (depth > kMaxNesting)
    return refuseNesting(block.getParentOp());
  // An op's replacement is inserted before it, and so is visited next.
  for (Operation *done = nullptr; done != &block.back();) {
    Operation *op = done ? done->getNextNode() : &block.front();
    if (tf::isFunctional(op)) {
      if (failed(inliner.expand(op)))
        return failure();
    } else if (isa<device::ClusterOp, device::LaunchOp,
                   device::ParallelExecuteOp>(op)) {
      dissolve(op);
    } else if (isa<executor::ControlTriggerOp>(op)) {
      OpBuilder builder(op);
      Operation *barrier = tf::create(builder, op->getLoc(), "NoOp", {}, {});
      op->replaceAllUsesWith(
          executor::wrapInIsland(builder, barrier, op->getOperands()));
      op->erase();
    } else if (executesItsOwnFunction(op)) {
      return refuseSelfExecution(op);
    } else {
      for (Region &region : op->getRegions())
        for (Block &inner : region)
          if (!inner.empty() && failed(flatten(inner, inliner, depth + 1)))
            return failure();
      auto replicate = dyn_cast<device::ReplicateOp>(op);
      if (!replicate || runsInLockstep(replicate))
        done = op;
      else if (failed(unroll(replicate, inliner)))
        return failure();
    }
  }
  return success();
}

void forwardIdentities(func::FuncOp function) {
  // The identities are collected first, since forwarding one may add a cast,
  // which is an identity too.
  SmallVector<Operation *> identities;
  function.walk([&](Operation *op) {
    if (tf::isIdentity(op))
      identities.push_back(op);
  });
  for (Operation *op : identities)
    replaceAndErase(op, op->getOperands());
}

/// Refuses a tree of calls that is too large, before inlining it takes time and
/// memory.
LogicalResult checkInlinedSizes(const CallGraph &calls) {
  DenseMap<Operation *, int64_t> sizes;
  // The first call, in the deepest function, at which the limit is passed.
  DenseMap<Operation *, Operation *> causes;
  for (func::FuncOp function : calls.calleesFirst()) {
    int64_t own = 0;
    int64_t added = 0;
    Operation *excess = nullptr;
    Operation *cause = nullptr;
    function.getBody().walk([&](Operation *op) {
      own += !op->hasTrait<OpTrait::IsTerminator>();
      if (excess || !tf::isFunctional(op))
        return;
      for (func::FuncOp callee : calls.calleesOf(op)) {
        added += sizes.lookup(callee);
        cause = cause ? cause : causes.lookup(callee);
      }
      if (added > kMaxInlinedOps)
        excess = op;
    });
    if (excess && !function.isPrivate()) {
      InFlightDiagnostic error = refuseInlinedSize(excess);
      if (cause)
        error.attachNote(cause->getLoc())
            << "one function's calls pass the limit here";
      return error;
    }
    sizes[function] = std::min(own + added, kMaxInlinedOps + 1);
    causes[function] = cause ? cause : excess;
  }
  return success();
}

struct Inline : impl::InlineBase<Inline> {
  void runOnOperation() override {
    CallGraph calls(getOperation());
    if (failed(checkInlinedSizes(calls)))
      return signalPassFailure();
    for (func::FuncOp function : calls.calleesFirst()) {
      if (function.isPrivate())
        continue;
      Inliner inliner(calls);
      for (Block &block : function)
        if (failed(flatten(block, inliner, 0)))
          return signalPassFailure();
      forwardIdentities(function);
      if (failed(expandReplicas(function)))
        return signalPassFailure();
    }
    for (func::FuncOp function : calls.calleesFirst())
      if (function.isPrivate())
        function.erase();
  }
};

} // namespace
} // namespace statelift
