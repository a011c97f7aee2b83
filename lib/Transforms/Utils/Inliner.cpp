#include "Transforms/Utils/Inliner.h"

#include "Base/Limits.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/IRMapping.h"

namespace statelift {

LogicalResult refuseRecursion(Operation *op, const CallGraph &calls) {
  for (func::FuncOp callee : calls.calleesOf(op))
    if (std::optional<Location> cycle = calls.recursionFrom(callee)) {
      InFlightDiagnostic error =
          emitError(*cycle, "this call is recursive, which cannot be "
                            "compiled; write the recursion as a loop");
      if (*cycle != op->getLoc())
        error.attachNote(op->getLoc()) << "the recursion is reached from here";
      return error;
    }
  return success();
}

InFlightDiagnostic refuseInlinedSize(Operation *op) {
  return op->emitError() << "inlining the calls takes more than the limit of "
                         << kMaxInlinedOps
                         << " ops; write repeated calls as a loop";
}

LogicalResult Inliner::expand(Operation *op) {
  if (failed(refuseRecursion(op, calls)))
    return failure();
  if (tf::isCall(op))
    return inlineCall(op);
  for (Region &region : toRegionForm(op, calls)->getRegions())
    if (failed(inlineCall(*region.getOps<func::CallOp>().begin())))
      return failure();
  return success();
}

LogicalResult Inliner::copyBlock(Block &block, Operation *user,
                                 IRMapping &mapping) {
  OpBuilder builder(user);
  for (Operation &op : block.without_terminator()) {
    Operation *copy = builder.clone(op, mapping);
    calls.addUses(copy);
    copy->walk([&](Operation *) { ++inlinedOps; });
  }
  if (++inlinedOps > kMaxInlinedOps)
    return refuseInlinedSize(user);
  return success();
}

LogicalResult Inliner::inlineCall(Operation *call) {
  func::FuncOp callee = calls.calleesOf(call).front();
  if (!callee.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(callee.front().back())) {
    InFlightDiagnostic error = call->emitError()
                               << "the function '" << callee.getName()
                               << "' needs a body of one block to be inlined";
    error.attachNote(callee.getLoc()) << "the function is declared here";
    return error;
  }
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(callee.getArguments(), tf::castTo(builder, call->getOperands(),
                                                callee.getArgumentTypes()));
  if (failed(copyBlock(callee.front(), call, mapping)))
    return failure();
  for (auto [result, returned] :
       llvm::zip(call->getResults(), tf::yieldedBy(callee.getBody())))
    replaceCompatible(result, mapping.lookup(returned));
  call->erase();
  return success();
}

} // namespace statelift
