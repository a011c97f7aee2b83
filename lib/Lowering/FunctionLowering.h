// The forward walk that lowers a function, with concrete shapes for its inputs.
#pragma once

#include "Lowering/Proofs/Induction.h"
#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

class Walker {
public:
  explicit Walker(Emitter &emit) : emit(emit) {}

  /// Lowers the ops of `block` at the emitter's place, and gives what it
  /// returns.
  std::vector<Lowered> lowerBlock(Block &block, ArrayRef<Lowered> arguments);

private:
  std::vector<Lowered> operandsOf(Operation *op) const;
  std::vector<Lowered> lower(Operation *op);
  std::vector<Lowered> applyRule(Operation *op, const Rule &rule);
  std::vector<Lowered> copyStableHLO(Operation *op);

  // ControlFlow.cpp.
  std::vector<Lowered> lowerBranches(Operation *op);
  /// Emits one loop for `op`, and gives that and its results.
  std::pair<hlo::WhileOp, std::vector<Lowered>>
  settleLoop(hlo::WhileOp op, ArrayRef<Lowered> initial,
             const Induction::Known &starts);
  struct Loop;
  Loop emitLoop(hlo::WhileOp op, ArrayRef<Lowered> initial,
                ArrayRef<Lowered> layouts);

  // Phases.cpp.
  std::vector<Lowered> lowerLoop(hlo::WhileOp op);
  /// The caller sees to it that `op` makes no more trips than `limit`.
  std::vector<Lowered> lowerPhases(hlo::WhileOp op,
                                   std::optional<int64_t> limit = {});
  /// Nothing, with nothing emitted, if `loop` had better stay as it is.
  std::optional<std::vector<Lowered>>
  lowerOpenEnded(hlo::WhileOp op, hlo::WhileOp loop,
                 const Induction &induction);

  Emitter &emit;
  DenseMap<Value, Lowered> values;
  /// The most copies that phases have made of any one loop's body.
  int numCopies = 1;
};

/// Runs `step`, and puts the name of the node of `op` before its errors.
void atNode(Operation *op, function_ref<void()> step);

} // namespace statelift::lowering
