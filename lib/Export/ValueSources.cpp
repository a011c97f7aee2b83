#include "Export/ValueSources.h"

#include "Dialect/StableHLO/Ops.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

Value stripBroadcasts(Value value) {
  while (auto broadcast = value.getDefiningOp<hlo::BroadcastOp>())
    value = broadcast.getOperand();
  return value;
}

bool isPartialWrite(Operation *op) {
  return isa<hlo::ScatterOp, hlo::DynamicUpdateSliceOp>(op);
}

SmallVector<OpOperand *> bufferSourcesOf(Value value) {
  auto result = dyn_cast<OpResult>(value);
  Operation *op =
      result ? result.getOwner() : value.getParentBlock()->getParentOp();
  unsigned index = result ? result.getResultNumber()
                          : cast<BlockArgument>(value).getArgNumber();
  auto yielded = [&](Region &region) {
    return &region.front().back().getOpOperand(index);
  };
  if (auto loop = dyn_cast<hlo::WhileOp>(op))
    return {&op->getOpOperand(index), yielded(loop.getBody())};
  if (isRegionControlFlow(op))
    return llvm::map_to_vector(op->getRegions(), yielded);
  if (isPartialWrite(op) || isa<hlo::ReshapeOp>(op))
    return {&op->getOpOperand(0)};
  return {};
}

} // namespace statelift
