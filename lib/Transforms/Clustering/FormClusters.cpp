// Wraps what is to be compiled in tf_device.cluster ops. Without host ops, that
// is the whole body of a function. With them:
//
// 1. Decide which ops stay on the host (Placement.h).
// 2. Group the ops of each block that the host runs into stages, each of which
//    is all compiled or all on the host (Stages.h).
// 3. If a list or a local variable would cross between stages, move its ops to
//    the host and repeat step 2.
// 4. Give each compiled stage its own reads of weights (WeightReads.h), and
//    wrap it in a cluster.

#include "Catalog/OpTraits.h"
#include "Dialect/TF/OpView.h"
#include "Transforms/Clustering/Stages.h"
#include "Transforms/Clustering/WeightReads.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_CLUSTER
#include "Transforms/Passes.h.inc"

namespace {

/// Moves the handles of named variables, and constant strings, out of branches
/// and loops, since compiled code cannot create them.
void hoistOpsThatNeedNoCluster(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (!needsNoCluster(op) ||
        (isa<tf::ConstOp>(op) && !tf::isString(op->getResult(0).getType())))
      return;
    while (isRegionControlFlow(op->getParentOp()))
      op->moveBefore(op->getParentOp());
  });
}

Stages stagesOf(func::FuncOp function, const Placement &placement,
                const EffectAnalysis &effects) {
  SmallVector<Block *> blocks{&function.front()};
  for (Operation *op : llvm::make_first_range(placement.reasons))
    if (isRegionControlFlow(op) || isa<executor::IslandOp>(op))
      for (Region &region : op->getRegions())
        blocks.push_back(&region.front());
  Stages stages;
  for (Block *block : blocks)
    stages[block] = findStages(*block, placement, effects);
  return stages;
}

/// Moves to the host each web that is spread over several stages. Returns
/// whether there was any.
bool evictSpreadWebs(Placement &placement, const Stages &stages) {
  DenseMap<Operation *, const Stage *> stageOf;
  for (const std::vector<Stage> &ofBlock : llvm::make_second_range(stages))
    for (const Stage &stage : ofBlock)
      for (Operation *op : stage.ops)
        stageOf[op] = &stage;
  SmallVector<Operation *> spread;
  for (const Web &web : llvm::make_second_range(placement.webs))
    if (!llvm::all_equal(llvm::map_range(web, [&](Operation *op) {
          return stageOf.lookup(placement.unitOf(op));
        })))
      spread.push_back(web.front());
  for (Operation *op : spread)
    placement.keepOnHost(op, "its list, optional or variable is used both "
                             "before and after a host op");
  return !spread.empty();
}

/// Copies into the cluster each constant that it uses and that can be compiled.
void copyConstants(device::ClusterOp cluster) {
  auto builder = OpBuilder::atBlockBegin(&cluster.getBody().front());
  DenseMap<Operation *, Value> copies;
  cluster.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      auto constant = use.get().getDefiningOp<tf::ConstOp>();
      if (!constant || cluster->isAncestor(constant) ||
          (tf::isString(constant.getType()) &&
           !hasTrait(tf::opName(op), tf::Trait::Asserts)))
        continue;
      Value &copy = copies[constant];
      if (!copy)
        copy = builder.clone(*constant)->getResult(0);
      use.set(copy);
    }
  });
}

/// Moves `ops` into a new cluster before `end`. The cluster returns the values
/// that are used outside it.
void wrap(ArrayRef<Operation *> ops, Operation *end, Location loc) {
  auto body = std::make_unique<Block>();
  for (Operation *op : ops)
    op->moveBefore(body.get(), body->end());
  auto isOutside = [block = body.get()](OpOperand &use) {
    return !block->findAncestorOpInBlock(*use.getOwner());
  };
  SmallVector<Value> results;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUses(), isOutside))
        results.push_back(result);

  OpBuilder builder(end);
  auto cluster =
      device::ClusterOp::create(builder, loc, ValueRange(results).getTypes());
  for (auto [inner, outer] : llvm::zip(results, cluster.getResults()))
    inner.replaceUsesWithIf(outer, isOutside);
  builder.setInsertionPointToEnd(body.get());
  device::ReturnOp::create(builder, loc, results);
  cluster.getBody().push_back(body.release());
  copyConstants(cluster);
}

void clusterAroundHostOps(func::FuncOp function, EffectAnalysis &effects) {
  Placement placement(function, effects.aliases.callees);
  Stages stages;
  do
    stages = stagesOf(function, placement, effects);
  while (evictSpreadWebs(placement, stages));
  repeatReadsOfWeights(function, stages, effects);

  for (const auto &[op, reason] : placement.reasons)
    op->setAttr(kHostReason, StringAttr::get(op->getContext(), reason));
  for (const auto &[block, ofBlock] : stages) {
    for (const Stage &stage : ofBlock) {
      // A stage of only reads and assignments stays on the host, which needs no
      // copy for them.
      const auto *computes = llvm::find_if_not(
          stage.ops, llvm::IsaPred<tf::ReadVariableOp, tf::AssignVariableOp>);
      if (stage.isHost || computes == stage.ops.end())
        for (Operation *op : stage.ops)
          op->moveBefore(&block->back());
      else
        wrap(stage.ops, &block->back(), (*computes)->getLoc());
    }
  }
}

/// Makes the whole body one cluster. Every output is a result of the cluster,
/// even one that is just an input.
void clusterWholeBody(func::FuncOp function) {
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
  using Base::Base;

  void runOnOperation() override {
    SmallVector<func::FuncOp> functions;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic() && function.getBody().hasOneBlock())
        functions.push_back(function);
    if (!host) {
      llvm::for_each(functions, clusterWholeBody);
      return;
    }
    llvm::for_each(functions, hoistOpsThatNeedNoCluster);
    EffectAnalysis effects(getOperation());
    for (func::FuncOp function : functions)
      clusterAroundHostOps(function, effects);
  }
};

} // namespace
} // namespace statelift
