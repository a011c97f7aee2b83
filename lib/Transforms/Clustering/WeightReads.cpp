#include "Transforms/Clustering/WeightReads.h"

#include "Dialect/TF/Ops.h"

namespace statelift {
namespace {

/// Returns the reads in compiled stages of named variables that the function
/// never writes.
DenseMap<Operation *, Stage *> readsOfWeights(func::FuncOp function,
                                              Stages &stages,
                                              const EffectAnalysis &effects) {
  auto isUnwritten = [&](Resource resource) {
    return resource &&
           effects.of(function).accesses.lookup(resource) != Access::Write;
  };
  DenseMap<Operation *, Stage *> reads;
  if (effects.of(function).accesses.lookup(Resource()) == Access::Write)
    return reads;
  for (std::vector<Stage> &ofBlock : llvm::make_second_range(stages))
    for (Stage &stage : ofBlock)
      for (Operation *op : stage.ops)
        if (Operation *handle = isa<tf::ReadVariableOp>(op)
                                    ? op->getOperand(0).getDefiningOp()
                                    : nullptr;
            handle && !stage.isHost && needsNoCluster(handle) &&
            llvm::all_of(effects.aliases.resourcesOf(op->getOperand(0)),
                         isUnwritten))
          reads[op] = &stage;
  return reads;
}

} // namespace

void repeatReadsOfWeights(func::FuncOp function, Stages &stages,
                          const EffectAnalysis &effects) {
  DenseMap<Operation *, Stage *> reads =
      readsOfWeights(function, stages, effects);
  auto all = llvm::make_second_range(stages);
  for (std::vector<Stage> &ofBlock : all) {
    for (Stage &stage : ofBlock) {
      if (stage.isHost)
        continue;
      MapVector<Operation *, Operation *> copies;
      auto redirect = [&](Operation *user) {
        for (OpOperand &use : user->getOpOperands()) {
          Operation *read = use.get().getDefiningOp();
          if (!read || reads.lookup_or(read, &stage) == &stage)
            continue;
          Operation *&copy = copies[read];
          if (!copy)
            copy = OpBuilder(stage.ops.front()).clone(*read);
          use.set(copy->getResult(0));
        }
      };
      for (Operation *op : stage.ops)
        op->walk(redirect);
      auto added = llvm::make_second_range(copies);
      stage.ops.insert(stage.ops.begin(), added.begin(), added.end());
    }
  }
  auto isIdle = [&](Operation *op) {
    return reads.contains(op) && op->use_empty();
  };
  for (std::vector<Stage> &ofBlock : all)
    for (Stage &stage : ofBlock)
      llvm::erase_if(stage.ops, isIdle);
  for (Operation *read : llvm::make_first_range(reads))
    if (read->use_empty())
      read->erase();
}

} // namespace statelift
