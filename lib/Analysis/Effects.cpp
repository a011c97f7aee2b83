#include "Analysis/Effects.h"

#include "Catalog/OpTraits.h"
#include "Dialect/Device/Ops.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/StableHLO/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/ControlFlow.h"

namespace statelift {
namespace {

/// Whether `op` does nothing but route values and run its regions.
bool isContainer(Operation *op) {
  return yieldsThrough(op) ||
         isa_and_present<executor::ExecutorDialect>(op->getDialect()) ||
         isa<func::FuncOp, tf::WhileRegionOp, device::ReplicateOp,
             device::ParallelExecuteOp, hlo::IfOp, hlo::CaseOp, hlo::WhileOp>(
             op);
}

bool claimsToBeStateless(Operation *op) {
  auto stateless = op->getAttrOfType<BoolAttr>("is_stateless");
  return isa<tf::PartitionedCallOp>(op) || (stateless && stateless.getValue());
}

/// Returns the functions that `op` runs, if running them is all that it does.
std::optional<SmallVector<FlatSymbolRefAttr>> functionsRunBy(Operation *op) {
  if (tf::isFunctional(op))
    return tf::calleesOf(op);
  if (auto cluster = dyn_cast<device::ClusterFuncOp>(op))
    return {{cluster.getFuncAttr()}};
  if (tf::opName(op) != "XlaCallModule")
    return std::nullopt;
  SmallVector<FlatSymbolRefAttr> functions;
  if (Attribute list = op->getAttr("function_list"))
    list.walk([&](FlatSymbolRefAttr name) { functions.push_back(name); });
  return functions;
}

} // namespace

void Effects::add(Resource resource, Access access) {
  if (access != Access::None)
    accesses[resource] = std::max(accesses[resource], access);
}

void Effects::add(const Effects &other) {
  for (auto [resource, access] : other.accesses)
    add(resource, access);
  unknown = unknown ? unknown : other.unknown;
  assertion = assertion ? assertion : other.assertion;
  mayFail |= other.mayFail;
}

EffectAnalysis::EffectAnalysis(ModuleOp module) : aliases(module) {
  for (func::FuncOp function : aliases.calls.calleesFirst()) {
    function.walk([&](Operation *op) {
      Effects effects = compute(op);
      if (!effects.ordersNothing() || effects.mayFail || op == function)
        all[op] = std::move(effects);
    });
  }
}

const Effects &EffectAnalysis::of(Operation *op) const {
  static const Effects none;
  auto found = all.find(op);
  return found == all.end() ? none : found->second;
}

void EffectAnalysis::addAccesses(Effects &effects, Value handle,
                                 Access access) const {
  if (tf::isHandle(handle) && access != Access::None)
    for (Resource resource : aliases.resourcesOf(handle))
      effects.add(resource, access);
}

Effects EffectAnalysis::compute(Operation *op) {
  Effects effects;
  if (auto function = dyn_cast<func::FuncOp>(op);
      function && function.isExternal()) {
    effects = {.unknown = op, .mayFail = true};
  } else if (isa<ExecuteOp>(op)) {
    effects = ofExecute(op);
  } else if (auto functions = functionsRunBy(op)) {
    effects = ofCallees(op, *functions);
  } else if (hasTrait(tf::opName(op), tf::Trait::Asserts)) {
    effects = {.assertion = op, .mayFail = true};
  } else if (!isContainer(op)) {
    OpEffects own = effectsOfLeaf(op);
    for (Value operand : op->getOperands())
      addAccesses(effects, operand, own.handles);
    effects.add(own.state, own.stateAccess);
    effects.unknown = own.unknown ? op : nullptr;
    effects.mayFail = mayFail(op);
  }
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      effects.add(of(&inner));

  // An op's claim to be stateless removes its barriers, but not the accesses
  // that the analysis has found.
  if (claimsToBeStateless(op))
    effects.unknown = effects.assertion = nullptr;
  if (isa<tf::StatefulPartitionedCallOp>(op) && effects.accesses.empty())
    effects.assertion = nullptr;
  return effects;
}

Effects EffectAnalysis::ofCallees(Operation *op,
                                  ArrayRef<FlatSymbolRefAttr> functions) {
  // A loop's results alias the handles that it carries in any iteration.
  ValueRange inputs = tf::isLoop(op) ? ValueRange(op->getResults())
                                     : ValueRange(tf::inputsOf(op));
  Effects effects;
  for (FlatSymbolRefAttr name : functions) {
    func::FuncOp callee = aliases.calls.lookup(name);
    // The callee has no body, or the call is recursive.
    if (!callee || callee.isExternal() || !all.contains(callee)) {
      effects.add({.unknown = op, .mayFail = true});
      for (Value input : inputs)
        addAccesses(effects, input, Access::Write);
      continue;
    }
    const Effects &inner = of(callee);
    effects.add({{}, inner.unknown, inner.assertion, inner.mayFail});
    for (auto [resource, access] : inner.accesses) {
      BlockArgument argument = argumentOf(resource);
      if (argument && argument.getArgNumber() < inputs.size())
        addAccesses(effects, inputs[argument.getArgNumber()], access);
      else if (!isFresh(resource))
        effects.add(resource, access);
    }
  }
  return effects;
}

Effects EffectAnalysis::ofExecute(Operation *op) {
  auto execute = cast<ExecuteOp>(op);
  func::FuncOp callee = aliases.calls.lookup(execute.getCalleeAttr());
  Effects effects{.mayFail = true};
  // In a pure function, only checks have effects.
  callee.walk([&](Operation *inner) {
    if (!tf::opName(inner).empty() && !isContainer(inner) &&
        effectsOfLeaf(inner).unknown)
      effects.assertion = inner;
  });
  for (auto [index, operand] : llvm::enumerate(execute.getArgs()))
    addAccesses(effects, operand,
                aliasedResult(callee, index) ? Access::Write : Access::Read);
  return effects;
}

} // namespace statelift
