// What the engine's rewrites of StableHLO have in common.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "IR/Attributes.h"

namespace statelift::engine {

/// Whether `value` comes from outside the loop.
bool isInvariant(Value value, hlo::WhileOp loop);

/// Emits an op, and has the op work out its shape.
template <typename Op, typename... Arguments>
Value emitShaped(OpBuilder &builder, Value first, Arguments... arguments) {
  auto op =
      Op::create(builder, first.getLoc(), first.getType(), first, arguments...);
  op->getResult(0).setType(
      tensorType(op.getContext(), dtypeOf(first), op.inferShape()));
  return op->getResult(0);
}

Value emitReshape(OpBuilder &builder, Value value, ArrayRef<int64_t> shape);
/// A scalar of the dtype of `like`.
Value emitZero(OpBuilder &builder, Value like);
/// Pads with zeros.
Value emitPad(OpBuilder &builder, Value value, ArrayRef<int64_t> low,
              ArrayRef<int64_t> high, ArrayRef<int64_t> interior);

} // namespace statelift::engine
