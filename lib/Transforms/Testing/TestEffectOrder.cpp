#include "Analysis/EffectOrder.h"
#include "Transforms/Passes.h"
#include "llvm/Support/InterleavedRange.h"

namespace statelift {

#define GEN_PASS_DEF_TESTEFFECTORDER
#include "Transforms/Passes.h.inc"

namespace {

std::string braced(ArrayRef<size_t> ids) {
  return llvm::interleaved(ids, ",", "{", "}");
}

void remarkOn(func::FuncOp function, const EffectAnalysis &effects) {
  using Ids = SmallVector<size_t>;
  MapVector<Operation *, size_t> ids;
  function.walk([&](Operation *op) { ids.try_emplace(op, ids.size()); });
  DenseMap<Operation *, Ids> predecessors;
  DenseMap<Operation *, Ids> successors;
  function.walk([&](Block *block) {
    EffectOrder order(*block, effects);
    for (Operation &op : *block) {
      for (Operation *earlier : order.predecessorsOf(&op)) {
        predecessors[&op].push_back(ids[earlier]);
        successors[earlier].push_back(ids[&op]);
      }
    }
  });

  for (auto [op, id] : ids) {
    emitRemark(op->getLoc()) << "ID: " << id;
    if (predecessors.contains(op))
      emitRemark(op->getLoc()) << "Predecessors: " << braced(predecessors[op]);
    if (successors.contains(op))
      emitRemark(op->getLoc()) << "Successors: " << braced(successors[op]);
    if (!isa<func::ReturnOp>(op))
      continue;
    Ids sinks;
    for (Operation &other : *op->getBlock())
      if (!effects.of(&other).ordersNothing() && !successors.contains(&other))
        sinks.push_back(ids[&other]);
    emitRemark(op->getLoc()) << "Sinks: " << braced(sinks);
  }
}

struct TestEffectOrder : impl::TestEffectOrderBase<TestEffectOrder> {
  void runOnOperation() override {
    EffectAnalysis effects(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      remarkOn(function, effects);
  }
};

} // namespace
} // namespace statelift
