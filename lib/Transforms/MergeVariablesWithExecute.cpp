// Merging moves a read down to the execute op, and an assignment up to it. All
// blocks are planned (see Merging/) before any is changed.

#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Merging/MergePlan.h"
#include "Transforms/Passes.h"
#include "Transforms/Rewriting.h"
#include "mlir/Parser/Parser.h"

namespace statelift {

#define GEN_PASS_DEF_MERGEVARIABLESWITHEXECUTE
#include "Transforms/Passes.h.inc"

namespace {

void markAliases(func::FuncOp function, ArrayRef<MergedVariable> variables) {
  // All at once, since setting one argument's attributes copies everyone's.
  Builder builder(function.getContext());
  SmallVector<DictionaryAttr> all;
  function.getAllArgAttrs(all);
  for (const MergedVariable &variable : variables) {
    if (!variable.assign || variable.operand >= all.size())
      continue;
    NamedAttrList attributes(all[variable.operand]);
    attributes.set(kAliasingOutput, builder.getI64IntegerAttr(variable.result));
    if (!variable.read)
      attributes.set(kWriteOnly, builder.getUnitAttr());
    all[variable.operand] = attributes.getDictionary(function.getContext());
  }
  function.setAllArgAttrs(all);
}

/// Marks the aliases in the serialized module that `key` was compiled from.
void markAliases(Value key, ArrayRef<MergedVariable> variables) {
  while (key.hasOneUse() && key.getDefiningOp<device::LaunchOp>())
    key = tf::yieldedBy(key.getDefiningOp()->getRegion(
        0))[cast<OpResult>(key).getResultNumber()];
  auto compile = key.getDefiningOp<tf::TPUCompileMlirOp>();
  if (!compile || !key.hasOneUse() || compile.getProgram().size() != 1)
    return;
  ScopedDiagnosticHandler quiet(key.getContext(), [](Diagnostic &) {});
  auto module = parseSourceString<ModuleOp>(
      compile.getMlirModule().value_or("").str(), key.getContext());
  auto main = module ? module->lookupSymbol<func::FuncOp>("main") : nullptr;
  if (!main)
    return;
  markAliases(main, variables);
  std::string serialized;
  llvm::raw_string_ostream os(serialized);
  module->print(os);
  compile.setMlirModule(serialized);
}

/// Erases the `dead` results of `op`, and of the device ops that pass them on.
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

Operation *toUpdatingForm(tf::TPUExecuteOp execute,
                          ArrayRef<MergedVariable> variables) {
  SmallVector<int64_t> reads;
  SmallVector<int64_t> updates;
  for (const MergedVariable &variable : variables) {
    reads.push_back(variable.operand);
    updates.push_back(variable.assign ? int64_t{variable.result} : -1);
  }
  markAliases(execute.getKey(), variables);
  OpBuilder builder(execute);
  auto merged = tf::TPUExecuteAndUpdateVariablesOp::create(
      builder, execute.getLoc(), execute.getResultTypes(), execute.getArgs(),
      execute.getKey(), builder.getI64ArrayAttr(reads),
      builder.getI64ArrayAttr(updates));
  execute.replaceAllUsesWith(merged);
  execute.erase();
  return merged;
}

/// A variable that is only written gets an argument too, to be overwritten.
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
  // An earlier merge in the same parallel_execute has replaced the anchor.
  eraseUpTo(anchorOf(execute), execute, dead);
}

/// A statelift.execute that already has handles has been merged.
bool isUnmerged(Operation *op, const CallGraph &calls) {
  auto ours = dyn_cast<ExecuteOp>(op);
  return (ours ? calls.lookup(ours.getCalleeAttr()).getBody().hasOneBlock()
               : isa<tf::TPUExecuteOp>(op)) &&
         !tf::takesHandles(op);
}

struct MergeVariablesWithExecute
    : impl::MergeVariablesWithExecuteBase<MergeVariablesWithExecute> {
  void runOnOperation() override {
    EffectAnalysis effects(getOperation());
    CallGraph &calls = effects.aliases.calls;
    MapVector<Block *, SmallVector<Merge, 1>> blocks;
    getOperation().walk([&](Operation *op) {
      if (isa<tf::TPUExecuteOp>(op) && tf::takesHandles(op)) {
        op->emitOpError(
            "takes a resource that was neither read nor written to; "
            "lift it out of the cluster first");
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
