#include "Catalog/Coverage.h"
#include "Lowering/Lowering.h"
#include "Transforms/Passes.h"

namespace statelift {

#define GEN_PASS_DEF_LOWERTOSTABLEHLO
#include "Transforms/Passes.h.inc"

namespace {

LogicalResult checkRules(func::FuncOp function) {
  std::string missing = reportMissingRules(function);
  if (missing.empty())
    return success();
  InFlightDiagnostic error = function.emitError(missing);
  DenseSet<OperationName> noted;
  function.walk([&](Operation *op) {
    if (!hasRule(op) && noted.insert(op->getName()).second)
      error.attachNote(op->getLoc()) << op->getName() << " is first used here";
  });
  return error;
}

LogicalResult checkArguments(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (type && type.hasStaticShape())
      continue;
    InFlightDiagnostic error = function.emitError()
                               << "argument " << argument.getArgNumber()
                               << " needs a static shape";
    error.attachNote(argument.getLoc())
        << "it is declared here, as " << argument.getType();
    return error;
  }
  return success();
}

/// Throws Error if some op cannot be lowered for the arguments' shapes.
void lowerInPlace(func::FuncOp function) {
  std::vector<ArgumentSpec> arguments;
  for (BlockArgument argument : function.getArguments())
    arguments.push_back({dtypeOf(argument), shapeOf(argument)});
  OwningOpRef<func::FuncOp> lowered = lowerToStableHLO(function, arguments);
  prune(*lowered);
  function.setFunctionType(lowered->getFunctionType());
  function.setArgAttrsAttr(lowered->getArgAttrsAttr());
  function.getBody().takeBody(lowered->getBody());
}

LogicalResult lowerIfPure(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() ||
      function.walk([](ExecuteOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return success();
  if (failed(checkRules(function)) || failed(checkArguments(function)))
    return failure();
  try {
    lowerInPlace(function);
  } catch (const Error &error) {
    return function.emitError(error.what());
  }
  return success();
}

struct LowerToStableHLO : impl::LowerToStableHLOBase<LowerToStableHLO> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(lowerIfPure(function)))
        signalPassFailure();
  }
};

} // namespace
} // namespace statelift
