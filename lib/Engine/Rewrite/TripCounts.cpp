#include "Engine/Rewrite/TripCounts.h"

#include "Dialect/Statelift/Ops.h"

namespace statelift::engine {
namespace {

using namespace hlo;

std::optional<Size> integerOf(Value value) {
  if (auto sizes = value.getDefiningOp<SizesOp>())
    return sizes.getElements().front();
  DenseElementsAttr known = constantOf(value);
  if (!known || !isSigned(dtypeOf(value)))
    return std::nullopt;
  return known.getSplatValue<APInt>().getSExtValue();
}

/// Whether `value` counts the iterations that the loop has completed.
bool countsTrips(Value value, WhileOp loop) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner()->getParentOp() != loop)
    return false;
  unsigned index = argument.getArgNumber();
  auto next = yieldOf(loop).getOperand(index).getDefiningOp<AddOp>();
  auto holds = [](Value scalar, Size number) {
    std::optional<Size> known = integerOf(scalar);
    return known && known->is(number);
  };
  return next && holds(loop.getOperand(index), 0) &&
         next.getLhs() == loop.getBody().getArgument(index) &&
         holds(next.getRhs(), 1);
}

/// Returns the number of iterations after which `condition` first fails, if
/// that is known.
std::optional<Size> tripsUntil(Value condition, WhileOp loop, int depth = 4) {
  if (auto both = condition.getDefiningOp<AndOp>(); both && depth > 0) {
    std::optional<Size> a = tripsUntil(both.getLhs(), loop, depth - 1);
    std::optional<Size> b = tripsUntil(both.getRhs(), loop, depth - 1);
    return a && b ? std::optional(minSize(*a, *b)) : std::nullopt;
  }
  auto compare = condition.getDefiningOp<CompareOp>();
  return compare && compare.getComparisonDirection() == Direction::LT &&
                 countsTrips(compare.getLhs(), loop)
             ? integerOf(compare.getRhs())
             : std::nullopt;
}

} // namespace

std::optional<Size> tripsOf(WhileOp loop) {
  return tripsUntil(loop.getCond().front().back().getOperand(0), loop);
}

bool visitsAllRows(Value row, Size rows, WhileOp loop) {
  std::optional<Size> trips = tripsOf(loop);
  return countsTrips(row, loop) && trips && trips->isSurelyAtLeast(rows);
}

} // namespace statelift::engine
