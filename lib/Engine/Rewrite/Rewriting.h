// The queries and builders that the engine's rewrites and its planner share.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Rewrite/OpenSizes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

/// Whether `value` comes from outside the loop.
bool isInvariant(Value value, hlo::WhileOp loop);

/// Whether `value` lies in memory that is the same from call to call: it is an
/// unwritten variable, or a constant that no kernel writes.
bool isWeight(Value value);

/// Returns the value that holds the elements of `value`, looking through
/// reshapes.
Value storageOf(Value value);

/// Whether a kernel can write the constant, which then takes no lasting memory.
bool isRealSplat(Value constant);

/// Returns the value of a floating-point splat constant, or of a broadcast of
/// one.
std::optional<APFloat> uniformValue(Value value);

/// Whether a precompiled kernel runs `op`. Such an op fails only for lack of
/// memory, and has no effect but its results.
bool usesLibrary(Operation *op);

void eraseDeadOps(func::FuncOp function);

/// Emits an op whose result has the dtype of `first`, and an inferred shape.
template <typename Op, typename... Arguments>
Value emitShaped(OpBuilder &builder, Value first, Arguments... arguments) {
  auto op =
      Op::create(builder, first.getLoc(), first.getType(), first, arguments...);
  op->getResult(0).setType(
      tensorType(op.getContext(), dtypeOf(first), op.inferShape()));
  return op->getResult(0);
}

Value emitReshape(OpBuilder &builder, Value value, const Sizes &shape);
Value emitConvert(OpBuilder &builder, Value value, DType dtype);
/// Emits a scalar zero of the dtype of `like`.
Value emitZero(OpBuilder &builder, Value like);
/// Pads with zeros.
Value emitPad(OpBuilder &builder, Value value, const Sizes &low,
              const Sizes &high, ArrayRef<int64_t> interior);

} // namespace statelift::engine
