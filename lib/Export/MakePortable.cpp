#include "Export/Passes.h"
#include "Export/PortableForms.h"
#include "Transforms/Passes.h"

namespace statelift {
namespace {

/// IREE's compiler crashes on a loop that carries a value for its condition
/// alone, so the body pretends to use that too.
void useInBody(lowering::Emitter &emit, hlo::WhileOp loop) {
  Block &body = loop.getBody().front();
  emit.builder.setInsertionPoint(&body.back());
  for (auto [current, next, result] : llvm::zip(
           body.getArguments(), body.back().getOpOperands(), loop.getResults()))
    if (current.use_empty() && result.use_empty()) {
      lowering::Expr always(emit, hlo::OptimizationBarrierOp::create(
                                      emit.builder, emit.loc,
                                      emit.scalar(1.0, DType::Bool).value()));
      next.set(select(always, lowering::Expr(emit, next.get()),
                      lowering::Expr(emit, current))
                   .value());
    }
}

} // namespace

void makePortable(func::FuncOp function) {
  lowering::Emitter emit(function.front());
  // A scatter goes before its combiner, which it has to recognize.
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    emit.builder.setInsertionPoint(op);
    if (auto gather = dyn_cast<hlo::GatherOp>(op))
      portable::clampIndices(emit, gather);
    else if (auto scatter = dyn_cast<hlo::ScatterOp>(op))
      portable::keepInRange(emit, scatter);
    else if (auto write = dyn_cast<hlo::DynamicUpdateSliceOp>(op))
      portable::separateUpdate(emit, write);
    else if (auto loop = dyn_cast<hlo::WhileOp>(op))
      useInBody(emit, loop);
    else if (auto elementwise = dyn_cast<hlo::ElementwiseOp>(op))
      if (lowering::Expr spelled = portable::spellOut(emit, elementwise)) {
        op->getResult(0).replaceAllUsesWith(spelled.value());
        op->erase();
        return WalkResult::skip();
      }
    return WalkResult::advance();
  });
  prune(function);
}

} // namespace statelift
