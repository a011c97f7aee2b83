// Lowers a function by walking its ops in order, starting from the shapes
// of its inputs.
#pragma once

#include "Lowering/Proofs/Induction.h"
#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

class FunctionLowering {
public:
  explicit FunctionLowering(Emitter &emit) : emit(emit) {}

  /// Lowers the ops of `block` at the emitter's insertion point, and returns
  /// the operands of its terminator.
  std::vector<Lowered> lowerBlock(Block &block, ArrayRef<Lowered> arguments);

private:
  std::vector<Lowered> operandsOf(Operation *op) const;
  std::vector<Lowered> lower(Operation *op);
  std::vector<Lowered> applyRule(Operation *op, const Rule &rule,
                                 std::vector<Lowered> inputs);
  std::vector<Lowered> copyStableHLO(Operation *op,
                                     std::vector<Lowered> inputs);

  // BranchesAndLoops.cpp.
  std::vector<Lowered> lowerBranches(Operation *op);
  /// Emits all the branches of `op`. If that fails, it leaves none of them.
  std::vector<Lowered> emitBranches(Operation *op, const Expr &selector);
  /// Emits `op` repeatedly, until the layouts of the carried values cover what
  /// the body yields. Returns the last loop and its results.
  std::pair<hlo::WhileOp, std::vector<Lowered>>
  emitLoopWithStableLayouts(hlo::WhileOp op, ArrayRef<Lowered> initial,
                            const Induction::Known &starts);
  struct Loop;
  Loop emitLoop(hlo::WhileOp op, ArrayRef<Lowered> initial,
                ArrayRef<Lowered> layouts);

  // LoopPhases.cpp.
  std::vector<Lowered> lowerLoop(hlo::WhileOp op);
  /// Lowers `op` as a sequence of loops. If there is a `limit`, the caller
  /// guarantees that the trip count is no greater.
  std::vector<Lowered> lowerPhases(hlo::WhileOp op,
                                   std::optional<int64_t> limit = {});
  /// Tries to lower `op` in phases under a guessed bound on its trip count. If
  /// `loop` is better left as it is, emits nothing and returns an empty
  /// optional.
  std::optional<std::vector<Lowered>>
  lowerWithUnknownTripCount(hlo::WhileOp op, hlo::WhileOp loop,
                            const Induction &induction);

  Emitter &emit;
  DenseMap<Value, Lowered> values;
  /// The most copies that phases have made of any one loop's body.
  int numCopies = 1;
};

/// Runs `step`, and adds the name of the node of `op` to any error that it
/// throws. Inside a branch or a loop, which may never run, the error becomes a
/// NotStatic.
void atNode(Operation *op, function_ref<void()> step);

} // namespace statelift::lowering
