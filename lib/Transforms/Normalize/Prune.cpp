// Dead code elimination by mark and sweep. Everything starts as dead, and what
// the effects and the function's results need is marked live. So a value that
// only feeds itself around a loop is removed too.

#include "Analysis/OpEffects.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_PRUNE
#include "Transforms/Passes.h.inc"

namespace {

bool isControlFlow(Operation *op) {
  return isRegionControlFlow(op) || isa<device::ClusterOp>(op);
}

/// Replaces each value that the loop never changes by its initial value.
void forwardInvariants(Operation *loop) {
  Region &body = loop->getRegion(1);
  for (auto [initial, tested, current, next, result] :
       llvm::zip(loop->getOperands(), loop->getRegion(0).getArguments(),
                 body.getArguments(), tf::yieldedBy(body), loop->getResults()))
    if (next == current || next == initial)
      for (Value same : {Value(tested), Value(current), Value(result)})
        replaceCompatible(same, initial);
}

/// Replaces each result for which all branches yield the same outer value by
/// that value.
void forwardAgreed(Operation *branches) {
  for (auto [index, result] : llvm::enumerate(branches->getResults())) {
    Value first = tf::yieldedBy(branches->getRegion(0))[index];
    if (first.getParentRegion()->getParentOp() != branches &&
        llvm::all_of(branches->getRegions(), [&](Region &branch) {
          return tf::yieldedBy(branch)[index] == first;
        }))
      replaceCompatible(result, first);
  }
}

class Liveness {
public:
  explicit Liveness(func::FuncOp function) {
    for (Block &block : function)
      markRoots(block);
    while (!pending.empty())
      visit(pending.pop_back_val());
  }

  bool isLive(Operation *op) const { return ops.contains(op); }
  bool isLive(Value value) const { return values.contains(value); }

private:
  void markRoots(Block &block) {
    for (Operation &op : block) {
      if (isControlFlow(&op)) {
        for (Region &region : op.getRegions())
          markRoots(region.front());
      } else if (op.hasTrait<OpTrait::IsTerminator>()
                     ? !isControlFlow(op.getParentOp())
                     : tf::isFunctional(&op) || !effectsOfLeaf(&op).isNone()) {
        mark(&op);
      }
    }
  }

  void mark(Value value) {
    if (values.insert(value).second)
      pending.push_back(value);
  }

  void mark(Operation *op) {
    for (; !isa<func::FuncOp>(op) && ops.insert(op).second;
         op = op->getParentOp()) {
      if (isRegionLoop(op))
        mark(tf::yieldedBy(op->getRegion(0)).front());
      else if (isControlFlow(op))
        markOperands(op);
      else
        op->walk([&](Operation *inner) { markOperands(inner); });
    }
  }

  void markOperands(Operation *op) {
    for (Value operand : op->getOperands())
      mark(operand);
  }

  void visit(Value value) {
    auto result = dyn_cast<OpResult>(value);
    Operation *op =
        result ? result.getOwner() : value.getParentBlock()->getParentOp();
    unsigned index = result ? result.getResultNumber()
                            : cast<BlockArgument>(value).getArgNumber();
    mark(op);
    if (isRegionLoop(op)) {
      mark(op->getResult(index));
      mark(op->getOperand(index));
      mark(tf::yieldedBy(op->getRegion(1))[index]);
    } else if (isControlFlow(op)) {
      for (Region &region : op->getRegions())
        mark(tf::yieldedBy(region)[index]);
    }
  }

  DenseSet<Operation *> ops;
  DenseSet<Value> values;
  SmallVector<Value> pending;
};

void sweep(Block &block, const Liveness &liveness) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (&op == &block.back())
      continue;
    if (!liveness.isLive(&op)) {
      // The only remaining uses are in yields, for results that are dead too.
      op.dropAllUses();
      op.erase();
    } else if (isControlFlow(&op)) {
      BitVector dead;
      for (Value result : op.getResults()) {
        dead.push_back(!liveness.isLive(result));
        if (dead.back())
          result.dropAllUses();
      }
      for (Region &region : op.getRegions())
        sweep(region.front(), liveness);
      eraseResults(&op, dead);
    }
  }
}

struct Prune : impl::PruneBase<Prune> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      prune(function);
  }
};

} // namespace

void prune(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (isRegionLoop(op))
      forwardInvariants(op);
    else if (isRegionControlFlow(op))
      forwardAgreed(op);
  });
  Liveness liveness(function);
  for (Block &block : function)
    sweep(block, liveness);
}

} // namespace statelift
