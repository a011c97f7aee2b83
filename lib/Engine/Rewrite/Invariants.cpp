// Moves out of loops what does not change in them.

#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Engine/Rewrite/TripCounts.h"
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
  bool fills = sizesOf(update.getUpdate()).is(row) &&
               visitsAllRows(update.getStartIndices()[0], rows, loop);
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
