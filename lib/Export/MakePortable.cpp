#include "Export/Passes.h"
#include "Export/PortableForms.h"
#include "Transforms/Passes.h"

namespace statelift {

void makePortable(func::FuncOp function) {
  using namespace portable;
  Emitter emit(function.front());
  // The walk is in pre-order, so that a scatter is handled while its combiner
  // is still the single op that keepInRange recognizes.
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    emit.builder.setInsertionPoint(op);
    if (auto gather = dyn_cast<hlo::GatherOp>(op)) {
      clampIndices(emit, gather);
    } else if (auto scatter = dyn_cast<hlo::ScatterOp>(op)) {
      keepInRange(emit, scatter);
    } else if (auto write = dyn_cast<hlo::DynamicUpdateSliceOp>(op)) {
      separateUpdate(emit, write);
    } else if (auto sort = dyn_cast<hlo::SortOp>(op)) {
      useKeys(emit, sort);
    } else if (auto loop = dyn_cast<hlo::WhileOp>(op)) {
      useInBody(emit, loop);
    } else if (auto elementwise = dyn_cast<hlo::ElementwiseOp>(op)) {
      if (Expr spelled = spellOut(emit, elementwise)) {
        op->getResult(0).replaceAllUsesWith(spelled.value());
        op->erase();
        return WalkResult::skip();
      }
    }
    return WalkResult::advance();
  });
  avoidDynamicOps(emit, function);
  prune(function);
  separateBuffers(emit, function);
}

} // namespace statelift
