#include "Transforms/Lifting/VariableUses.h"

#include "Analysis/OpEffects.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Lifting/HandleResolver.h"

namespace statelift {
namespace {

/// Calls may be nested thousands deep, and each function keeps its own copy of
/// the chain.
constexpr size_t kMaxCallsNoted = 8;

void append(VariableUses &uses, const VariableUses &next) {
  for (const auto &[handle, use] : next)
    uses[handle].append(use);
}

/// Returns the uses by an op that runs exactly one of `branches`.
VariableUses eitherOf(ArrayRef<VariableUses> branches) {
  VariableUses uses;
  DenseMap<Value, size_t> numBranches;
  for (const VariableUses &branch : branches) {
    for (const auto &[handle, use] : branch) {
      if (auto [entry, isFirst] = uses.try_emplace(handle, use); !isFirst)
        entry->second.orElse(use);
      ++numBranches[handle];
    }
  }
  for (auto &[handle, use] : uses)
    if (numBranches[handle] != branches.size())
      use.orElse({});
  return uses;
}

VariableUses ofLeaf(Operation *op) {
  VariableUses uses;
  if (auto read = dyn_cast<tf::ReadVariableOp>(op)) {
    uses[tf::stripIdentities(read.getResource())] = {
        .reads = true, .needsValue = true, .type = read.getValue().getType()};
  } else if (auto assign = dyn_cast<tf::AssignVariableOp>(op)) {
    uses[tf::stripIdentities(assign.getResource())] = {
        .mayWrite = true,
        .mustWrite = true,
        .type = assign.getValue().getType()};
  } else if (auto query = dyn_cast<tf::VarIsInitializedOp>(op)) {
    uses[tf::stripIdentities(query.getResource())].asksIfInitialized =
        op->getLoc();
  } else {
    op->walk([&](Operation *inner) {
      if (tf::isIdentity(inner) || isa<func::ReturnOp>(inner))
        return;
      for (Value operand : inner->getOperands()) {
        Value handle = tf::stripIdentities(operand);
        // A handle that is defined in the op's own regions is not visible
        // outside the op.
        if (tf::isHandle(operand) &&
            !op->isAncestor(handle.getParentRegion()->getParentOp()))
          uses[handle].obstacle = Obstacle{inner->getLoc()};
      }
    });
  }
  return uses;
}

/// Returns the op that destroys an anonymous variable after its last use, or
/// null.
Operation *finalDestruction(tf::VarHandleOp variable) {
  Operation *last = variable;
  for (Operation *user : variable->getUsers())
    if (Operation *outer = variable->getBlock()->findAncestorOpInBlock(*user);
        last->isBeforeInBlock(outer))
      last = outer;
  return destroysResource(last) ? last : nullptr;
}

} // namespace

void VariableUse::noteType(TensorType seen) {
  if (!seen)
    return;
  if (!type || tf::areCompatible(type, seen))
    type = type ? tf::refine(type, seen) : seen;
  else
    changesShape = true;
}

void VariableUse::mergeFacts(const VariableUse &other) {
  obstacle = obstacle ? obstacle : other.obstacle;
  changesShape |= other.changesShape;
  noteType(other.type);
}

void VariableUse::append(const VariableUse &next) {
  reads |= next.reads && !mustWrite;
  needsValue |= next.needsValue && !mayWrite;
  if (!asksIfInitialized && !mustWrite)
    asksIfInitialized = next.asksIfInitialized;
  mayWrite |= next.mayWrite;
  mustWrite |= next.mustWrite;
  mergeFacts(next);
}

void VariableUse::orElse(const VariableUse &other) {
  reads |= other.reads;
  if (!asksIfInitialized)
    asksIfInitialized = other.asksIfInitialized;
  mayWrite |= other.mayWrite;
  mustWrite &= other.mustWrite;
  needsValue |= other.needsValue || mayWrite != mustWrite;
  mergeFacts(other);
}

VariableUses VariableUseAnalysis::ofBlock(Block &block, ScopeUses &scope) {
  VariableUses uses;
  DenseSet<Operation *> destructions;
  for (Operation &op : block) {
    if (auto variable = dyn_cast<tf::VarHandleOp>(op);
        variable && variable.isAnonymous())
      destructions.insert(finalDestruction(variable));
    if (!destructions.contains(&op))
      append(uses, ofOp(&op, scope));
  }
  uses.remove_if([&](const auto &entry) {
    const auto &[handle, use] = entry;
    Operation *definition = handle.getDefiningOp();
    if (!definition || definition->getBlock() != &block)
      return false;
    auto variable = dyn_cast<tf::VarHandleOp>(definition);
    if (variable && variable.isAnonymous() && !use.needsValue &&
        !use.asksIfInitialized && !use.obstacle)
      scope.locals[handle] = use;
    return true;
  });
  return uses;
}

VariableUses VariableUseAnalysis::ofPart(Operation *op, unsigned part,
                                         ScopeUses &scope) {
  if (!tf::isFunctional(op))
    return ofBlock(op->getRegion(part).front(), scope);
  VariableUses uses;
  if (!tf::takesHandles(op))
    return uses;
  for (auto [argument, use] : ofFunction(calls.calleesOf(op)[part])) {
    if (use.obstacle && use.obstacle->calls.size() < kMaxCallsNoted)
      use.obstacle->calls.push_back(op->getLoc());
    uses[tf::stripIdentities(tf::inputsOf(op)[argument])].append(use);
  }
  return uses;
}

VariableUses VariableUseAnalysis::ofOp(Operation *op, ScopeUses &scope) {
  bool isFunctional = tf::isFunctional(op);
  if (!isFunctional && !isa<tf::WhileRegionOp>(op) && !yieldsThrough(op))
    return ofLeaf(op);
  SmallVector<VariableUses, 2> parts;
  for (unsigned part : llvm::seq<unsigned>(
           isFunctional ? tf::calleesOf(op).size() : op->getNumRegions()))
    parts.push_back(ofPart(op, part, scope));
  if (!tf::isLoop(op))
    return scope.ofOp[op] = eitherOf(parts);

  // The condition always runs, and the body may. A variable that either writes
  // is carried by the loop, and so needs a value on entry.
  VariableUses &uses = parts[0];
  append(uses, eitherOf({parts[1], {}}));
  for (VariableUse &use : llvm::make_second_range(uses))
    use.needsValue |= use.mayWrite;
  return scope.ofOp[op] = uses;
}

const VariableUseAnalysis::ArgumentUses &
VariableUseAnalysis::ofFunction(func::FuncOp function) {
  if (auto found = functions.find(function); found != functions.end())
    return found->second;
  ArgumentUses uses;
  if (isSequential(function)) {
    ScopeUses scope;
    for (auto &[handle, use] : ofBlock(function.front(), scope))
      if (handle.getParentBlock() == &function.front())
        uses.emplace_back(cast<BlockArgument>(handle).getArgNumber(), use);
  } else {
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      if (tf::isHandle(type))
        uses.emplace_back(index,
                          VariableUse{.obstacle = Obstacle{function.getLoc()}});
  }
  return functions[function] = std::move(uses);
}

} // namespace statelift
