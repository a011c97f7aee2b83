#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_FUNCTIONALCONTROLFLOWTOREGIONS
#include "Transforms/Passes.h.inc"

namespace {

/// Converts a tf.GeneratorDataset to its region form. Each of its three
/// functions takes one group of the op's operands, and the last two also take
/// the state that the first returns. So each region simply has its function's
/// arguments.
LogicalResult convertGenerator(Operation *op, CallGraph &calls) {
  constexpr std::array kFunctions{"init_func", "next_func", "finalize_func"};
  OperationState state(op->getLoc(), "tf.GeneratorDatasetRegion",
                       op->getOperands(), op->getResultTypes(), op->getAttrs());
  for (StringRef attribute : kFunctions) {
    auto name =
        dyn_cast_or_null<FlatSymbolRefAttr>(state.attributes.erase(attribute));
    func::FuncOp callee = name ? calls.lookup(name) : nullptr;
    if (!callee)
      return op->emitOpError("failed to convert to region form: '")
             << attribute << "' names no function";
    fillWithCall(*state.addRegion(), op->getLoc(), callee, std::nullopt);
  }
  op->replaceAllUsesWith(OpBuilder(op).create(state));
  op->erase();
  return success();
}

struct FunctionalControlFlowToRegions
    : impl::FunctionalControlFlowToRegionsBase<FunctionalControlFlowToRegions> {
  using Base::Base;

  void runOnOperation() override {
    CallGraph calls(getOperation());
    getOperation().walk([&](Operation *op) {
      if (tf::opName(op) == "GeneratorDataset") {
        if (failed(convertGenerator(op, calls)))
          signalPassFailure();
      } else if (isa<tf::IfOp, tf::CaseOp, tf::WhileOp>(op)) {
        auto loop = dyn_cast<tf::WhileRegionOp>(toRegionForm(op, calls));
        if (loop && passthrough)
          loop.getCond().front().back().insertOperands(
              1, loop.getCond().getArguments());
      }
    });
  }
};

} // namespace
} // namespace statelift
