// Merging moves a read down to the execute op, and an assignment up to it. Each
// block is planned as a whole before it is changed, against an index of where
// each resource is accessed.

#include "Analysis/Effects.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Host/Placement.h"
#include "Transforms/Passes.h"
#include "Transforms/Rewriting.h"
#include "mlir/Parser/Parser.h"

namespace statelift {

#define GEN_PASS_DEF_MERGEVARIABLESWITHEXECUTE
#include "Transforms/Passes.h.inc"

namespace {

/// Where in a block each resource is accessed.
class AccessIndex {
public:
  AccessIndex(Block &block, const EffectAnalysis &analysis) {
    for (auto [position, op] : llvm::enumerate(block)) {
      positions[&op] = position;
      const Effects &effects = analysis.of(&op);
      for (auto [resource, access] : effects.accesses)
        add(resource, access, &op);
      // The checks of a compiled program touch no variable.
      if (effects.barrier() && !isa<ExecuteOp>(op))
        add(Resource(), Access::Write, &op);
    }
  }

  void add(Resource resource, Access access, Operation *op) {
    for (Sites *sites : {&byResource[resource], &ofAny}) {
      sites->accesses.insert(positions.at(op));
      if (access == Access::Write)
        sites->writes.insert(positions.at(op));
    }
  }

  /// Whether a read may move down to `to`.
  bool canSink(const Resources &resources, Operation *read,
               Operation *to) const {
    return isClear(resources, &Sites::writes, positions.at(read) + 1,
                   positions.at(to) + 1);
  }

  /// Whether a write may move up to `to`.
  bool canHoist(const Resources &resources, Operation *write,
                Operation *to) const {
    return isClear(resources, &Sites::accesses, positions.at(to),
                   positions.at(write));
  }

private:
  using Positions = std::set<size_t>;
  struct Sites {
    Positions accesses;
    Positions writes;
  };

  bool isClear(Resources resources, Positions Sites::*kind, size_t begin,
               size_t end) const {
    auto isClearIn = [&](const Sites &sites) {
      auto first = (sites.*kind).lower_bound(begin);
      return first == (sites.*kind).end() || *first >= end;
    };
    if (!resources.insert(Resource()))
      return isClearIn(ofAny);
    return llvm::all_of(resources, [&](Resource resource) {
      auto found = byResource.find(resource);
      return found == byResource.end() || isClearIn(found->second);
    });
  }

  DenseMap<Operation *, size_t> positions;
  DenseMap<Resource, Sites> byResource;
  Sites ofAny;
};

struct MergedVariable {
  /// Null, with no `operand`, if the variable is only written.
  tf::ReadVariableOp read;
  unsigned operand = 0;
  /// Null, with no `result`, if the variable is only read.
  tf::AssignVariableOp assign;
  unsigned result = 0;
};

struct Merge {
  Operation *execute;
  /// The execute op, or the launch or parallel_execute around it, that stands
  /// in the block with the reads and assignments.
  Operation *anchor;
  SmallVector<MergedVariable> variables;
};

Operation *anchorOf(Operation *execute) {
  if (isa<ExecuteOp>(execute))
    return execute;
  auto launch = dyn_cast<device::LaunchOp>(execute->getParentOp());
  if (!launch || !llvm::hasNItems(*execute->getBlock(), 2))
    return nullptr;
  Operation *parent = launch->getParentOp();
  return isa<device::ParallelExecuteOp>(parent) ? parent : launch;
}

/// The result of the enclosing op that a device op's terminator makes of `use`.
Value resultFor(OpOperand &use) {
  Region *region = use.getOwner()->getParentRegion();
  unsigned index = use.getOperandNumber();
  for (Region &earlier : region->getParentOp()->getRegions().take_front(
           region->getRegionNumber()))
    index += tf::yieldedBy(earlier).size();
  return region->getParentOp()->getResult(index);
}

/// The assignment beside the anchor that is the only use of `result`, if any.
tf::AssignVariableOp soleAssignment(Value result, Operation *anchor) {
  while (result.hasOneUse() && result.getDefiningOp() != anchor &&
         isa<device::ReturnOp>(*result.user_begin()))
    result = resultFor(*result.use_begin());
  if (!result.hasOneUse() || result.user_begin()->hasAttr(kHostReason) ||
      result.user_begin()->getBlock() != anchor->getBlock())
    return nullptr;
  return dyn_cast<tf::AssignVariableOp>(*result.user_begin());
}

bool isOnDeviceOf(Value handle, const Merge &merge) {
  // The engine has one device, and a replica's variables are on its own.
  if (isa<ExecuteOp>(merge.execute) ||
      isa<device::ReplicateOp>(merge.anchor->getParentOp()))
    return true;
  Attribute device;
  if (Operation *op = handle.getDefiningOp())
    device = op->getAttr("device");
  else if (auto function =
               dyn_cast<func::FuncOp>(handle.getParentBlock()->getParentOp()))
    device = function.getArgAttr(cast<BlockArgument>(handle).getArgNumber(),
                                 "tf.device");
  return device == merge.execute->getParentOp()->getAttr("device");
}

/// The reads and assignments around an execute op, by variable.
SmallVector<MergedVariable> findCandidates(const Merge &merge,
                                           const ResourceAliases &aliases) {
  struct Group {
    MergedVariable variable;
    Value handle;
    /// The variable fills two operands, or takes two results.
    bool isRepeated = false;
  };
  MapVector<Resource, Group> groups;
  auto groupOf = [&](Value handle) -> Group & {
    Resource first = aliases.resourcesOf(handle).front();
    Group &group = groups[first ? first : Resource(handle)];
    group.isRepeated |=
        group.handle && !aliases.mustAlias(group.handle, handle);
    group.handle = handle;
    return group;
  };
  for (auto [index, operand] : llvm::enumerate(merge.execute->getOperands())) {
    auto read = operand.getDefiningOp<tf::ReadVariableOp>();
    if (!read || read->hasAttr(kHostReason) ||
        read->getBlock() != merge.anchor->getBlock() ||
        !isOnDeviceOf(read.getResource(), merge))
      continue;
    Group &group = groupOf(read.getResource());
    group.isRepeated |= std::exchange(group.variable.read, read) != nullptr;
    group.variable.operand = index;
  }
  for (auto [index, result] : llvm::enumerate(merge.execute->getResults())) {
    if (tf::AssignVariableOp assign = soleAssignment(result, merge.anchor)) {
      Group &group = groupOf(assign.getResource());
      group.isRepeated |=
          std::exchange(group.variable.assign, assign) != nullptr;
      group.variable.result = index;
    }
  }
  SmallVector<MergedVariable> candidates;
  for (const Group &group : llvm::make_second_range(groups))
    if (!group.isRepeated)
      candidates.push_back(group.variable);
  return candidates;
}

bool isDefinedBefore(Value value, Operation *op) {
  Operation *definition = value.getDefiningOp();
  return !definition || definition->getBlock() != op->getBlock() ||
         definition->isBeforeInBlock(op);
}

void plan(Merge &merge, AccessIndex &index, const ResourceAliases &aliases) {
  for (MergedVariable variable : findCandidates(merge, aliases)) {
    auto &[read, operand, assign, result] = variable;
    Value handle = read ? read.getResource() : assign.getResource();
    Resources resources = aliases.resourcesOf(handle);
    if (read ? !index.canSink(resources, read, merge.anchor)
             : !isa<ExecuteOp>(merge.execute) ||
                   !isDefinedBefore(handle, merge.anchor))
      continue;
    if (assign && !index.canHoist(resources, assign, merge.anchor))
      assign = nullptr;
    if (!read && !assign)
      continue;
    // Later merges must not cross the access in its new place.
    for (Resource resource : resources)
      index.add(resource, assign ? Access::Write : Access::Read, merge.anchor);
    merge.variables.push_back(variable);
  }
}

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
    for (auto &[block, merges] : blocks) {
      AccessIndex index(*block, effects);
      for (Merge &merge : merges)
        plan(merge, index, effects.aliases);
    }
    for (auto &[block, merges] : blocks)
      for (Merge &merge : merges)
        if (!merge.variables.empty())
          apply(merge, calls);
  }
};

} // namespace
} // namespace statelift
