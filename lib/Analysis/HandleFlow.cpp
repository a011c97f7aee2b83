#include "Analysis/HandleFlow.h"

#include "Dialect/Device/Ops.h"
#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/FakeParam.h"

namespace statelift {

bool yieldsThrough(Operation *op) {
  return isa<tf::IfRegionOp, tf::CaseRegionOp, device::ClusterOp,
             device::LaunchOp, executor::GraphOp, executor::IslandOp>(op);
}

CalleeFlows::CalleeFlows(CallGraph &calls) : calls(calls) {
  // With callees first, `of` recurses no deeper than one call.
  for (func::FuncOp function : calls.calleesFirst())
    std::ignore = of(function);
}

ArrayRef<ReturnedHandle> CalleeFlows::of(func::FuncOp function) {
  // What a declaration or a recursive call returns could be anything.
  auto [entry, isFirst] = flows.try_emplace(function, function.getNumResults(),
                                            ReturnedHandle{.isNew = true});
  auto isHandle = [](Type type) { return tf::isHandle(type); };
  if (!isFirst || !function.getBody().hasOneBlock() ||
      llvm::none_of(function.getResultTypes(), isHandle))
    return entry->second;

  HandleFlow flow(function, *this);
  std::vector<ReturnedHandle> returned(function.getNumResults());
  for (auto [result, value] :
       llvm::zip(returned, tf::yieldedBy(function.getBody()))) {
    for (Value origin : flow.originsOf(value)) {
      auto argument = dyn_cast<BlockArgument>(origin);
      if (argument && argument.getOwner() == &function.front())
        result.arguments.push_back(argument.getArgNumber());
      else
        result.isNew = true;
    }
  }
  return flows[function] = std::move(returned);
}

HandleFlow::HandleFlow(Operation *scope, CalleeFlows &callees) {
  scope->walk([&](Operation *op) {
    if (op != scope)
      addEdges(op, callees);
  });
  propagate();
}

SmallVector<Value, 1> HandleFlow::originsOf(Value handle) const {
  auto found = origins.find(handle);
  if (found == origins.end())
    return {handle};
  return llvm::to_vector<1>(found->second);
}

void HandleFlow::addEdge(Value from, Value to) {
  if (!tf::isHandle(to) || tf::isFakeParam(from))
    return;
  successors[from].push_back(to);
  origins.try_emplace(to);
}

void HandleFlow::addEdges(Operation *op, CalleeFlows &callees) {
  auto connect = [&](ValueRange sources, ValueRange targets) {
    for (auto [from, to] : llvm::zip(sources, targets))
      addEdge(from, to);
  };
  if (tf::isIdentity(op)) {
    connect(op->getOperands(), op->getResults());
  } else if (yieldsThrough(op)) {
    for (Region &region : op->getRegions())
      connect(tf::yieldedBy(region), op->getResults());
  } else if (auto loop = dyn_cast<tf::WhileRegionOp>(op)) {
    connect(loop.getInput(), loop.getResults());
    connect(tf::yieldedBy(loop.getBody()), loop.getResults());
    connect(loop.getResults(), loop.getCond().getArguments());
    connect(loop.getResults(), loop.getBody().getArguments());
  } else if (tf::isFunctional(op)) {
    addCalleeEdges(op, callees);
  }
}

void HandleFlow::addCalleeEdges(Operation *op, CalleeFlows &callees) {
  SmallVector<func::FuncOp, 2> functions = callees.calls.calleesOf(op);
  ValueRange inputs = tf::inputsOf(op);
  if (tf::isLoop(op)) {
    // A loop's results stand for the values that it carries in any iteration.
    for (auto [input, result] : llvm::zip(inputs, op->getResults()))
      addEdge(input, result);
    inputs = op->getResults();
    functions.erase(functions.begin());
  }
  for (func::FuncOp function : functions) {
    for (auto [returned, result] :
         llvm::zip(callees.of(function), op->getResults())) {
      if (!tf::isHandle(result))
        continue;
      for (unsigned argument : returned.arguments)
        addEdge(inputs[argument], result);
      if (returned.isNew)
        origins[result].insert(result);
    }
  }
}

void HandleFlow::propagate() {
  SmallVector<std::pair<Value, Value>> reached;
  for (Value handle : llvm::make_first_range(successors))
    for (Value origin : originsOf(handle))
      reached.emplace_back(handle, origin);
  for (size_t next = 0; next != reached.size();) {
    auto [handle, origin] = reached[next++];
    auto *targets = successors.find(handle);
    if (targets != successors.end())
      for (Value target : targets->second)
        if (origins[target].insert(origin))
          reached.emplace_back(target, origin);
  }
}

} // namespace statelift
