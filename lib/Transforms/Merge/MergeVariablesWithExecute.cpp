// Folds the variable reads before an execute op, and the assignments after it,
// into the op, so that the compiled program can update the variables in place.
//
// 1. Plan every block before any changes (MergePlan.h). A read merges if it can
//    move down to the execute op, and an assignment if it can move up to it,
//    without crossing a conflicting access.
// 2. Mark each written variable's argument in the program with the result that
//    replaces it (OutputAliases.h).
// 3. Pass the handles in place of the values that were read, and erase the
//    assignments and the results that they stored.
//
// A tf.TPUExecute also changes into another op, which TPUForm.h describes.

#include "Transforms/Merge/OutputAliases.h"
#include "Transforms/Merge/TPUForm.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_MERGEVARIABLESWITHEXECUTE
#include "Transforms/Passes.h.inc"

namespace {

/// Erases the `dead` results of `op`, and of each enclosing device op up to
/// `anchor` that passes them on.
void eraseUpTo(Operation *anchor, Operation *op, BitVector dead) {
  while (true) {
    Operation *parent = op->getParentOp();
    bool isLast = op == anchor;
    BitVector deadInParent(parent->getNumResults());
    if (!isLast) {
      Operation &terminator = op->getBlock()->back();
      BitVector deadOperands(terminator.getNumOperands());
      for (unsigned index : dead.set_bits()) {
        OpOperand &use = *op->getResult(index).use_begin();
        deadOperands.set(use.getOperandNumber());
        deadInParent.set(cast<OpResult>(resultFor(use)).getResultNumber());
      }
      terminator.eraseOperands(deadOperands);
    }
    replaceWithout(op, op->getOperands(), dead);
    if (isLast)
      return;
    op = parent;
    dead = deadInParent;
  }
}

/// Adds an argument for each variable that is only written, so that its result
/// has a buffer to alias.
void addWriteOnlyArguments(ExecuteOp execute, func::FuncOp callee,
                           MutableArrayRef<MergedVariable> variables) {
  SmallVector<DictionaryAttr> attributes;
  callee.getAllArgAttrs(attributes);
  for (MergedVariable &variable : variables) {
    if (variable.read)
      continue;
    Value handle = variable.assign.getResource();
    Type held = tf::heldType(handle.getType());
    variable.operand = execute.getNumOperands();
    execute.getArgsMutable().append(handle);
    callee.front().addArgument(held ? held
                                    : callee.getResultTypes()[variable.result],
                               handle.getLoc());
    attributes.push_back(DictionaryAttr::get(callee.getContext()));
  }
  callee.setFunctionType(FunctionType::get(callee.getContext(),
                                           callee.front().getArgumentTypes(),
                                           callee.getResultTypes()));
  callee.setAllArgAttrs(attributes);
}

void apply(Merge &merge, CallGraph &calls) {
  Operation *execute = merge.execute;
  if (auto ours = dyn_cast<ExecuteOp>(execute)) {
    func::FuncOp callee = calls.lookup(ours.getCalleeAttr());
    if (calls.numUses(callee) > 1)
      callee = calls.clone(callee, "_merged");
    ours.setCallee(callee.getName());
    addWriteOnlyArguments(ours, callee, merge.variables);
    markAliases(callee, merge.variables);
  } else {
    execute = toUpdatingForm(cast<tf::TPUExecuteOp>(execute), merge.variables);
  }

  BitVector dead(execute->getNumResults());
  for (auto &[read, operand, assign, result] : merge.variables) {
    if (read) {
      execute->setOperand(operand, read.getResource());
      if (read->use_empty())
        read.erase();
    }
    if (assign) {
      assign.erase();
      dead.set(result);
    }
  }
  // The anchor is looked up again, since an earlier merge in the same
  // parallel_execute may have replaced it.
  eraseUpTo(anchorOf(execute), execute, dead);
}

/// Whether `op` is an execute op that is still to be merged. One that takes
/// handles has been merged already.
bool isUnmerged(Operation *op, const CallGraph &calls) {
  auto ours = dyn_cast<ExecuteOp>(op);
  return (ours ? calls.lookup(ours.getCalleeAttr()).getBody().hasOneBlock()
               : isa<tf::TPUExecuteOp>(op)) &&
         !tf::takesHandles(op);
}

/// The operand is named in the message and not in a note, since
/// --verify-diagnostics would reject a note in tf-opt's test of this error.
void refuseHandleOperand(Operation *op) {
  OpOperand *handle = llvm::find_if(op->getOpOperands(), [](OpOperand &use) {
    return tf::isHandle(use.get());
  });
  op->emitOpError("takes a resource that was neither read nor written to, as "
                  "operand #")
      << handle->getOperandNumber() << "; lift it out of the cluster first";
}

struct MergeVariablesWithExecute
    : impl::MergeVariablesWithExecuteBase<MergeVariablesWithExecute> {
  void runOnOperation() override {
    EffectAnalysis effects(getOperation());
    CallGraph &calls = effects.aliases.calls;
    MapVector<Block *, SmallVector<Merge, 1>> blocks;
    getOperation().walk([&](Operation *op) {
      if (isa<tf::TPUExecuteOp>(op) && tf::takesHandles(op)) {
        refuseHandleOperand(op);
        signalPassFailure();
      } else if (Operation *anchor =
                     isUnmerged(op, calls) ? anchorOf(op) : nullptr) {
        blocks[anchor->getBlock()].push_back({op, anchor});
      }
    });
    for (auto &[block, merges] : blocks)
      planMerges(*block, merges, effects);
    for (auto &[block, merges] : blocks)
      for (Merge &merge : merges)
        if (!merge.variables.empty())
          apply(merge, calls);
  }
};

} // namespace
} // namespace statelift
