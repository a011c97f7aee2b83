#include "Catalog/Coverage.h"
#include "Lowering/Lowering.h"
#include "Transforms/Passes.h"

namespace statelift {

#define GEN_PASS_DEF_LOWERTOSTABLEHLO
#include "Transforms/Passes.h.inc"

namespace {

void lowerInPlace(func::FuncOp function) {
  std::string missing = reportMissingRules(function);
  require(missing.empty(), missing);
  std::vector<ArgumentSpec> arguments;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    require(type && type.hasStaticShape(), "argument ", argument.getArgNumber(),
            " needs a static shape");
    arguments.push_back({dtypeOf(argument), type.getShape()});
  }
  OwningOpRef<func::FuncOp> lowered = lowerToStableHLO(function, arguments);
  prune(*lowered);
  function.setFunctionType(lowered->getFunctionType());
  function.setArgAttrsAttr(lowered->getArgAttrsAttr());
  function.getBody().takeBody(lowered->getBody());
}

struct LowerToStableHLO : impl::LowerToStableHLOBase<LowerToStableHLO> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      bool isPure =
          function.getBody().hasOneBlock() &&
          !function.walk([](ExecuteOp) { return WalkResult::interrupt(); })
               .wasInterrupted();
      try {
        if (isPure)
          lowerInPlace(function);
      } catch (const Error &error) {
        function.emitError(error.what());
        signalPassFailure();
      }
    }
  }
};

} // namespace
} // namespace statelift
