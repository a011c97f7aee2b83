// The gradient of a branch op selects by the same value as the forward op did.
// Inside one of its branches, we therefore know which forward branch ran, and
// what that branch yielded.

#include "Lowering/Proofs/KnownFlags.h"

#include "Dialect/TF/ControlFlow.h"
#include "Lowering/Proofs/Differences.h"
#include "Lowering/Proofs/Induction.h"
#include "Lowering/Proofs/LoopBounds.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

/// The branches that enclose the emitter's insertion point.
class Path {
public:
  explicit Path(Emitter &emit) : emit(emit) {
    SmallVector<Region *> around;
    for (Region *region = emit.builder.getBlock()->getParent(); region;
         region = region->getParentRegion())
      if (isa<IfOp, CaseOp>(region->getParentOp()))
        around.push_back(region);
    // An inner selector may itself come out of an outer branch.
    for (Region *region : llvm::reverse(around))
      taken.emplace_back(sourceOf(region->getParentOp()->getOperand(0)),
                         region);
  }

  bool isTrue(Value flag) const {
    flag = sourceOf(flag);
    if (DenseElementsAttr known = constantOf(flag))
      return known.getSplatValue<bool>();
    auto loop = flag.getDefiningOp<WhileOp>();
    if (!loop)
      return false;
    unsigned index = cast<OpResult>(flag).getResultNumber();
    return isTrue(tf::yieldedBy(loop.getBody())[index]) &&
           (runsAtLeastOnce(loop) || isTrue(loop.getInput()[index]));
  }

private:
  bool runsAtLeastOnce(WhileOp loop) const {
    LoopBounds bounds(emit, loop);
    if (bounds.maxTrips && bounds.isExact)
      return bounds.maxTrips->isSurelyAtLeast(1);
    return Induction(emit, loop, Induction::Known(), Pinning::Never)
               .valueAt(tf::yieldedBy(loop.getCond()).front(), 0) == 1;
  }

  /// If `value` is a result of a branch op whose taken branch is known here,
  /// returns the value that the branch yielded, recursively.
  Value sourceOf(Value value) const {
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<IfOp, CaseOp>(op))
      return value;
    Value selector = sourceOf(op->getOperand(0));
    for (auto [chosenBy, region] : taken)
      if (region->getParentOp()->getNumRegions() == op->getNumRegions() &&
          areSame(chosenBy, selector))
        return sourceOf(tf::yieldedBy(op->getRegion(
            region
                ->getRegionNumber()))[cast<OpResult>(value).getResultNumber()]);
    return value;
  }

  Emitter &emit;
  /// Each enclosing branch's selector and region, outermost first.
  SmallVector<std::pair<Value, Region *>> taken;
};

} // namespace

bool isKnownTrue(const Expr &flag) {
  return Path(flag.emitter()).isTrue(flag.value());
}

} // namespace statelift::lowering
