// StableHLO asks more than TensorFlow does: a predicate is one boolean, and a
// value has one type wherever it goes. So each op is first brought to that
// strict form, and only then changes dialect.

#include "Dialect/TF/ControlFlow.h"
#include "Transforms/ControlFlow/HloForm.h"
#include "Transforms/ControlFlow/TupleForm.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_LEGALIZECONTROLFLOW
#include "Transforms/Passes.h.inc"

namespace {

struct LegalizeControlFlow
    : impl::LegalizeControlFlowBase<LegalizeControlFlow> {
  using Base::Base;

  void runOnOperation() override {
    CallGraph calls(getOperation());
    getOperation().walk([&](Operation *op) {
      std::optional<SmallVector<Value>> inputs;
      if (isa<tf::IfOp, tf::CaseOp, tf::WhileOp>(op)) {
        inputs = tf::inputsOf(op);
        op = toRegionForm(op, calls);
      }
      if (!isa<tf::IfRegionOp, tf::CaseRegionOp, tf::WhileRegionOp>(op))
        return;
      op = makeStrict(op);
      if (tuples)
        op->replaceAllUsesWith(convertToTuples(op, inputs));
      else
        op->replaceAllUsesWith(moveToDialect(op, "stablehlo", op->getOperands(),
                                             op->getResultTypes()));
      op->erase();
    });
  }
};

} // namespace
} // namespace statelift
