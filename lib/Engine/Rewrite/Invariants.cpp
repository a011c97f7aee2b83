// Moves out of loops what does not change in them.

#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

namespace statelift::engine {
namespace {

using namespace hlo;

void hoistFrom(WhileOp loop) {
  moveLoopInvariantCode(
      {&loop.getCond(), &loop.getBody()},
      [&](Value value, Region *) { return isInvariant(value, loop); },
      // No such op can fail, so it may run even if the loop would not have.
      [](Operation *op, Region *) {
        return isa<ShapedOp, ConstantOp, SizesOp>(op) || usesLibrary(op);
      },
      [&](Operation *op, Region *) { op->moveBefore(loop); });
}

std::optional<Size> integerOf(Value value) {
  if (auto sizes = value.getDefiningOp<SizesOp>())
    return sizes.getElements().front();
  DenseElementsAttr known = constantOf(value);
  if (!known || !isSigned(dtypeOf(value)))
    return std::nullopt;
  return known.getSplatValue<APInt>().getSExtValue();
}

Operation &yieldOf(WhileOp loop) { return loop.getBody().front().back(); }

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

/// Matches a carried value that the loop fills, row by row, with copies of one
/// invariant row. That is how a gradient saves a loop's weights. Returns the
/// update that writes the row, or null.
DynamicUpdateSliceOp stacksInvariant(WhileOp loop, unsigned index) {
  Value stack = loop.getBody().getArgument(index);
  auto update =
      yieldOf(loop).getOperand(index).getDefiningOp<DynamicUpdateSliceOp>();
  if (!update || update.getOperand() != stack || !stack.hasOneUse() ||
      !update->hasOneUse() || !loop.getCond().getArgument(index).use_empty() ||
      !isInvariant(update.getUpdate(), loop) || rankOf(stack) == 0)
    return nullptr;
  Sizes row = sizesOf(stack);
  Size rows = std::exchange(row[0], 1);
  std::optional<Size> trips =
      tripsUntil(loop.getCond().front().back().getOperand(0), loop);
  bool fills = sizesOf(update.getUpdate()).is(row) &&
               countsTrips(update.getStartIndices()[0], loop) && trips &&
               trips->isSurelyAtLeast(rows);
  return fills ? update : nullptr;
}

/// Replaces `stack`, all of whose rows are `row`, by a broadcast of `row`.
void replaceByRow(Value stack, Value row, OpBuilder &builder) {
  for (Operation *user : stack.getUsers())
    if (isa<DynamicSliceOp>(user) && user->getResultTypes()[0] == row.getType())
      user->getResult(0).replaceAllUsesWith(row);
  stack.replaceAllUsesWith(
      BroadcastOp::create(builder, stack.getLoc(), stack.getType(), row,
                          otherDimensions(rankOf(row), {})));
}

void dropStacksOfInvariants(WhileOp loop) {
  OpBuilder builder(loop);
  for (unsigned index = 0; index < loop.getNumResults(); ++index) {
    DynamicUpdateSliceOp update = stacksInvariant(loop, index);
    if (!update)
      continue;
    replaceByRow(loop.getResult(index), update.getUpdate(), builder);
    // The loop keeps its operand, which becomes an empty tensor.
    auto type = tensorType(loop.getContext(), DType::Int32, {0});
    loop->setOperand(index, IotaOp::create(builder, loop.getLoc(), type, 0));
    yieldOf(loop).setOperand(index, loop.getBody().getArgument(index));
    update.erase();
    loop.getResult(index).setType(type);
    for (Region &region : loop->getRegions())
      region.getArgument(index).setType(type);
  }
}

} // namespace

void hoistInvariants(func::FuncOp function) {
  function.walk([](WhileOp loop) {
    hoistFrom(loop);
    dropStacksOfInvariants(loop);
  });
}

} // namespace statelift::engine
