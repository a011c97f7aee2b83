// Turns the variables that a cluster uses into values: each is read once before
// the cluster and, if the cluster writes it, assigned once after it.
//
// 1. Resolve the handles, so that each access names its variable directly
//    (HandleResolver.h).
// 2. Find what the cluster does to each variable (VariableUses.h), and whether
//    another handle may refer to it (Captures.h).
// 3. Promote each variable that has no obstacle to SSA values, through calls,
//    branches and loops (Promoter.h).
//
// This file decides which variables are promoted, and puts their reads and
// assignments around the cluster.

#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Lifting/Captures.h"
#include "Transforms/Lifting/HandleResolver.h"
#include "Transforms/Lifting/Promoter.h"
#include "Transforms/Lifting/Refusals.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_RESOURCEOPLIFTING
#include "Transforms/Passes.h.inc"

namespace {

/// Returns the clusters of `function`, and the launches that are in no cluster.
SmallVector<Operation *> clustersOf(func::FuncOp function) {
  SmallVector<Operation *> clusters;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<device::ClusterOp, device::LaunchOp>(op))
      return WalkResult::advance();
    clusters.push_back(op);
    return WalkResult::skip();
  });
  return clusters;
}

/// Removes each result that is a handle from outside the cluster, and has its
/// users use that handle. Returns the op that replaces `cluster`.
Operation *forwardReturnedHandles(Operation *cluster) {
  BitVector forwarded;
  for (auto [result, returned] :
       llvm::zip(cluster->getResults(), tf::yieldedBy(cluster->getRegion(0)))) {
    Value handle = tf::stripIdentities(returned);
    forwarded.push_back(
        tf::isHandle(result) &&
        !cluster->isAncestor(handle.getParentRegion()->getParentOp()));
    if (forwarded.back())
      replaceCompatible(result, handle);
  }
  return eraseResults(cluster, forwarded);
}

/// Returns the value with which a variable enters the cluster.
Value initialValue(Operation *cluster, Value handle, const VariableUse &use) {
  TensorType type = carriedType(handle, use);
  if (!use.changesShape)
    type = tf::refine(type, use.type);
  OpBuilder builder(cluster);
  if (use.reads || !use.mustWrite || !type.hasStaticShape() ||
      !type.getElementType().isIntOrFloat())
    return tf::ReadVariableOp::create(builder, handle.getLoc(), type, handle);
  // The value is only carried until it is overwritten. The variable may be
  // uninitialized, so zeros are used in place of a read.
  builder.setInsertionPointToStart(&cluster->getRegion(0).front());
  return tf::ConstOp::create(builder, handle.getLoc(),
                             cast<ElementsAttr>(builder.getZeroAttr(type)));
}

/// Returns what keeps the variable from being lifted, if anything does.
std::optional<Obstacle> obstacleTo(Value handle, const VariableUse &use) {
  // As in TensorFlow, a variable that is a function's argument and is never
  // written counts as initialized.
  if (use.obstacle || !use.asksIfInitialized ||
      (isa<BlockArgument>(handle) && !use.mayWrite))
    return use.obstacle;
  return Obstacle{*use.asksIfInitialized};
}

LogicalResult refuseObstacle(const Obstacle &obstacle, Value handle) {
  InFlightDiagnostic error =
      refuseToLift(emitError(obstacle.loc))
      << "this keeps a variable from being lifted out of the compiled program; "
         "only read and assign it there, through handles that are known to be "
         "distinct";
  error.attachNote(handle.getLoc()) << "the variable's handle comes from here";
  if (obstacle.otherHandle)
    error.attachNote(obstacle.otherHandle)
        << "this handle may refer to the same variable";
  for (Location call : obstacle.calls)
    error.attachNote(call) << "it is reached through this call";
  return error;
}

void refuseLeftResource(Operation *op) {
  InFlightDiagnostic error =
      refuseToLift(op->emitError())
      << "this resource is made or used in a way that cannot be lifted out of "
         "the compiled program; make it outside, and assign to it before it is "
         "read";
  for (Value operand : op->getOperands())
    if (tf::isHandle(operand))
      error.attachNote(operand.getLoc()) << "its handle comes from here";
  for (Value result : op->getResults())
    if (tf::isHandle(result) && !result.use_empty())
      error.attachNote(result.user_begin()->getLoc()) << "it is used here";
}

LogicalResult requireNoResources(Operation *cluster) {
  WalkResult result = cluster->getRegion(0).walk([](Operation *op) {
    if (!tf::takesHandles(op) && !tf::givesHandles(op))
      return WalkResult::advance();
    refuseLeftResource(op);
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

struct ResourceOpLifting : impl::ResourceOpLiftingBase<ResourceOpLifting> {
  using Base::Base;

  void runOnOperation() override {
    ResourceAliases aliases(getOperation());
    HandleResolver resolver(aliases.callees, /*explains=*/strict);
    LiftedFunctions functions(aliases.calls);
    // Lifting a cluster replaces its results. Going backwards through each
    // function means that the values which a cluster captures are still those
    // that the alias analysis has seen.
    for (func::FuncOp function : aliases.calls.calleesFirst()) {
      SmallVector<Operation *> clusters = clustersOf(function);
      for (Operation *cluster : llvm::reverse(clusters)) {
        Captures captures(cluster, aliases);
        if (failed(resolver.resolve(cluster)) ||
            failed(lift(cluster, captures, functions)))
          return signalPassFailure();
      }
    }
  }

  LogicalResult lift(Operation *cluster, const Captures &captures,
                     LiftedFunctions &functions) const {
    if (!isSequential(cluster))
      return strict ? requireNoResources(cluster) : success();
    cluster = forwardReturnedHandles(cluster);
    Block &body = cluster->getRegion(0).front();
    Promoter promoter(body, functions);
    VariableUses uses = promoter.outerUses();
    captures.findConflicts(cluster, functions.calls, uses);

    SmallVector<Value> written;
    for (const auto &[handle, use] : uses) {
      if (std::optional<Obstacle> obstacle = obstacleTo(handle, use)) {
        if (strict)
          return refuseObstacle(*obstacle, handle);
        continue;
      }
      promoter.lift(handle, carriedType(handle, use),
                    use.needsValue ? initialValue(cluster, handle, use)
                                   : nullptr);
      if (use.mayWrite)
        written.push_back(handle);
    }
    promoter.run();
    eraseUnusedHandles(body);

    SmallVector<Value> values = promoter.valuesOf(written);
    body.back().insertOperands(cluster->getNumResults(), values);
    cluster = extend(cluster, {}, ValueRange(values).getTypes());
    OpBuilder builder(cluster->getNextNode());
    for (auto [handle, value] :
         llvm::zip(written, cluster->getResults().take_back(written.size())))
      tf::AssignVariableOp::create(builder, handle.getLoc(), handle, value);
    return strict ? requireNoResources(cluster) : success();
  }
};

} // namespace
} // namespace statelift
