// A gradient's branches choose by the same values as those that it is taken of.
// Within one, it is thus known which of the earlier branches ran.

#include "Lowering/Proofs/KnownFlags.h"

#include "Dialect/TF/ControlFlow.h"
#include "Lowering/Proofs/Differences.h"
#include "Lowering/Proofs/Induction.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

/// The branches that lead to one place in the program.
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
           (Induction(emit, loop, Induction::Known())
                    .valueAt(tf::yieldedBy(loop.getCond()).front(), 0) == 1 ||
            isTrue(loop.getInput()[index]));
  }

private:
  /// Looks through the branches that are known to have yielded `value`.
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
  /// Each region around the place, with its op's selector.
  SmallVector<std::pair<Value, Region *>> taken;
};

} // namespace

bool isCertain(const Expr &flag) {
  return Path(flag.emitter()).isTrue(flag.value());
}

} // namespace statelift::lowering
