#include "Transforms/Clustering/Placement.h"

#include "Analysis/OpEffects.h"
#include "Catalog/Coverage.h"
#include "Catalog/HostNeeds.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/OpView.h"
#include "IR/Diagnostics.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

bool namesVariable(Operation *op) {
  auto handle = dyn_cast_if_present<tf::VarHandleOp>(op);
  return handle && !handle.isAnonymous();
}

SmallVector<Value> valuesOf(Operation *op) {
  SmallVector<Value> values(op->getOperands());
  llvm::append_range(values, op->getResults());
  return values;
}

/// Returns a result of a region op, with the operands, block arguments and
/// yielded values that become it.
SmallVector<Value> pathTo(OpResult result) {
  Operation *op = result.getOwner();
  unsigned index = result.getResultNumber();
  SmallVector<Value> path{result};
  if (isRegionLoop(op))
    path.append({op->getOperand(index), op->getRegion(0).getArgument(index),
                 op->getRegion(1).getArgument(index)});
  for (Region &region : op->getRegions().drop_front(isRegionLoop(op)))
    path.push_back(tf::yieldedBy(region)[index]);
  return path;
}

bool routesValues(Operation *op) {
  return isRegionControlFlow(op) || yieldsThrough(op);
}

} // namespace

bool needsNoCluster(Operation *op) {
  return isa<tf::ConstOp>(op) || namesVariable(op);
}

Placement::Placement(func::FuncOp function, CalleeFlows &callees) {
  HandleFlow flow(function, callees);
  findWebs(function, flow);
  function.getBody().walk([&](Operation *op) { placeLeaf(op); });
  placeVariableAccesses(function, flow);
}

void Placement::findWebs(func::FuncOp function, const HandleFlow &flow) {
  auto confines = [&](Value value) {
    if (!tf::isHandle(value))
      return tf::isVariant(value.getType());
    SmallVector<Value, 1> origins = flow.originsOf(value);
    return origins.size() != 1 || !namesVariable(origins[0].getDefiningOp());
  };
  SmallVector<std::pair<Value, Operation *>> touches;
  auto join = [&](Operation *op, SmallVector<Value> values) {
    llvm::erase_if(values, std::not_fn(confines));
    for (Value value : values)
      confined.unionSets(values.front(), value);
    if (!values.empty())
      touches.emplace_back(values.front(), op);
  };
  function.getBody().walk([&](Operation *op) {
    if (routesValues(op)) {
      for (OpResult result : op->getResults())
        if (!executor::isControl(result))
          join(op, pathTo(result));
    } else if (!op->hasTrait<OpTrait::IsTerminator>()) {
      join(op, valuesOf(op));
    }
  });
  for (auto [value, op] : touches)
    webs[confined.getLeaderValue(value)].insert(op);
}

void Placement::placeLeaf(Operation *op) {
  if (needsNoCluster(op) || op->hasTrait<OpTrait::IsTerminator>())
    return;
  if (isa_and_present<executor::ExecutorDialect>(op->getDialect()))
    return keepOnHost(op, "it is written as a graph");
  if (!hasRule(op))
    return keepOnHost(op, "compiled code has no such op");
  if (!routesValues(op) && needsTextOfStrings(op))
    return keepOnHost(op, "it works on strings");

  auto reason = op->getAttrOfType<StringAttr>(kNotStatic);
  if (!reason)
    return;
  if (isRegionControlFlow(op) ||
      llvm::any_of(valuesOf(op), [&](Value v) { return isConfined(v); }))
    keepOnHost(op, reason.str());
  else // The op is still compiled, once for each value of its inputs.
    keepOnHost(op->getParentOp(),
               text("in ", describe(op->getLoc()), ", ", reason.getValue()));
}

/// Places on the host the accesses to variables that may be uninitialized.
/// Lifting would read such a variable before the cluster, which is too early.
void Placement::placeVariableAccesses(func::FuncOp function,
                                      const HandleFlow &flow) {
  auto namesOf = [&](Value handle) {
    SmallVector<Attribute> names;
    for (Value origin : flow.originsOf(handle))
      if (auto variable = origin.getDefiningOp<tf::VarHandleOp>();
          namesVariable(variable))
        names.push_back(variable.getSharedNameAttr());
    return names;
  };
  DenseSet<Attribute> mayBeUninitialized;
  function.walk([&](tf::VarIsInitializedOp query) {
    keepOnHost(query, "it asks whether a variable has a value");
    mayBeUninitialized.insert_range(namesOf(query.getResource()));
  });
  function.walk([&](Operation *op) {
    if (!isa<tf::ReadVariableOp, tf::AssignVariableOp>(op) &&
        !destroysResource(op))
      return;
    for (Attribute name : namesOf(op->getOperand(0))) {
      if (mayBeUninitialized.contains(name))
        keepOnHost(op, "its variable may have no value yet");
      else if (valuesOf(op).size() < 2 || isConfined(valuesOf(op)[1]))
        keepOnHost(op, "it does more than read or assign a tensor");
    }
  });
}

void Placement::keepOnHost(Operation *op, const std::string &reason) {
  SmallVector<std::pair<Operation *, std::string>> pending{{op, reason}};
  while (!pending.empty()) {
    auto [next, why] = pending.pop_back_val();
    if (isa<func::FuncOp>(next) || !reasons.try_emplace(next, why).second)
      continue;
    std::string node = describe(next->getLoc());
    for (Value value : valuesOf(next)) {
      auto *web = isConfined(value) ? webs.find(confined.getLeaderValue(value))
                                    : webs.end();
      if (web != webs.end())
        for (Operation *mate : web->second.takeVector())
          pending.emplace_back(mate, "it shares a list, an optional or a "
                                     "handle with " +
                                         node);
    }
    pending.emplace_back(next->getParentOp(), "it holds " + node);
  }
  // If the op was already on the host because of another op, its own reason is
  // the more useful one.
  if (isHost(op))
    reasons[op] = reason;
}

Operation *Placement::unitOf(Operation *op) const {
  while (!isa<func::FuncOp>(op->getParentOp()) && !isHost(op->getParentOp()))
    op = op->getParentOp();
  return op;
}

} // namespace statelift
