// Turns TensorFlow's branches and loops into StableHLO's.
//
// 1. An op that names functions becomes its region form, which calls them.
// 2. The op is made to meet StableHLO's stricter rules: a predicate is one
//    boolean, and a value has one type on every path (HloForm.h).
// 3. The regions move into the StableHLO op or, on request, into the older mhlo
//    op that passes tuples (TupleForm.h).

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
      op = conformToHlo(op);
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
