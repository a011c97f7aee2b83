#include "Evaluator/BackwardSlice.h"

#include "Dialect/StableHLO/Ops.h"
#include "Dialect/TF/ControlFlow.h"

namespace statelift {

BackwardSlice::BackwardSlice(Value value) {
  // The blocks that enclose the value, numbered from the innermost.
  DenseMap<Block *, size_t> around;
  for (Block *block = value.getParentBlock(); block;
       block = block->getParentOp()->getBlock())
    around.try_emplace(block, around.size());

  SetVector<Value> needed;
  needed.insert(value);
  for (size_t next = 0; next != needed.size();) {
    Value current = needed[next++];
    auto argument = dyn_cast<BlockArgument>(current);
    if (argument && around.contains(argument.getOwner())) {
      inputs.push_back(argument);
      continue;
    }
    Operation *op =
        argument ? argument.getOwner()->getParentOp() : current.getDefiningOp();
    unsigned index = argument ? argument.getArgNumber()
                              : cast<OpResult>(current).getResultNumber();
    if (ops.insert(op).second && around.contains(op->getBlock()))
      outerOps.push_back(op);
    if (auto loop = dyn_cast<hlo::WhileOp>(op)) {
      needed.insert(tf::yieldedBy(loop.getCond()).front());
      needed.insert(tf::yieldedBy(loop.getBody())[index]);
      needed.insert(loop.getOperand(index));
      continue;
    }
    needed.insert_range(op->getOperands());
    if (isa<hlo::IfOp, hlo::CaseOp>(op))
      for (Region &branch : op->getRegions())
        needed.insert(tf::yieldedBy(branch)[index]);
  }

  llvm::sort(outerOps, [&](Operation *a, Operation *b) {
    if (a->getBlock() != b->getBlock())
      return around[a->getBlock()] > around[b->getBlock()];
    return a != b && a->isBeforeInBlock(b);
  });
}

} // namespace statelift
