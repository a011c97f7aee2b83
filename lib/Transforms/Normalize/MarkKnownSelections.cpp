// Where and ListDiff are host ops, since the lengths of their results depend on
// the values of their operands. Those values often follow from constants and
// shapes alone: the gradient of a product lists the axes that were not reduced,
// and a triangular mask picks each pair of features once. This pass finds such
// ops, and replaces each with one that the lowering evaluates.

#include "Catalog/Coverage.h"
#include "Catalog/OpTraits.h"
#include "Dialect/Statelift/KnownSelections.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/OpView.h"
#include "Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {

#define GEN_PASS_DEF_MARKKNOWNSELECTIONS
#include "Transforms/Passes.h.inc"

namespace {

/// Returns the op that stands for `op` where its operands are known, or "".
StringRef knownFormOf(Operation *op) {
  StringRef name = tf::opName(op);
  if (name == "Where" && op->getNumOperands() == 1)
    return kKnownWhere;
  bool takesIntegers = llvm::all_of(op->getOperandTypes(), [](Type type) {
    return getElementTypeOrSelf(type).isSignlessInteger();
  });
  return name == "ListDiff" && op->getNumOperands() == 2 && takesIntegers
             ? StringRef(kKnownListDiff)
             : "";
}

/// Whether the op's results follow from its operands' values alone.
bool isPureRule(Operation *op) {
  const tf::OpSignature *signature = tf::lookupOp(tf::opName(op));
  return signature && !signature->stateful && op->getNumRegions() == 0 &&
         hasRule(op);
}

struct MarkKnownSelections
    : impl::MarkKnownSelectionsBase<MarkKnownSelections> {
  void runOnOperation() override {
    DenseSet<Value> known;
    auto isKnown = [&](Value value) { return known.contains(value); };
    getOperation().walk([&](Operation *op) {
      bool takesKnown = llvm::all_of(op->getOperands(), isKnown);
      if (StringRef form = knownFormOf(op); takesKnown && !form.empty()) {
        OpBuilder builder(op);
        Operation *marked =
            tf::create(builder, op->getLoc(), form, op->getOperands(),
                       op->getResultTypes(),
                       {{"is_stateless", builder.getBoolAttr(true)}});
        op->replaceAllUsesWith(marked);
        op->erase();
        known.insert_range(marked->getResults());
      } else if (hasTrait(tf::originalName(op), tf::Trait::ReadsOnlyShapes) ||
                 (takesKnown && isPureRule(op))) {
        known.insert_range(op->getResults());
      }
    });
  }
};

} // namespace
} // namespace statelift
