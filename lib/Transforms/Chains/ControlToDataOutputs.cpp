// Lets the iterations of a tf.While overlap.
//
// The stateful ops of a loop's body reach its fetch by control edges, which are
// called control outputs. An iteration does not start until all control outputs
// of the previous one are done. That orders more than is needed: a write to `a`
// waits for the previous iteration's write to `b`. Data edges have no such
// barrier, since an op runs as soon as its own operands are ready. So the pass
// expresses each order that is needed as a data edge.
//
// A chain is a dummy tensor<i32> that the loop carries. It enters the body
// through one Identity, the source, and leaves through another, the sink. The
// accesses to the chain's resources wait for the source, and the sink waits for
// them. So they follow the accesses of the previous iteration, and nothing
// else. With `~>` for a control edge:
//
//   before:  write a ~> fetch     after:  source ~> write a ~> sink -> fetch
//            write b ~> fetch             source ~> write b ~> sink -> fetch
//
// 1. Group the loops that share a condition and a body.
// 2. Plan each group's chains (ChainPlan.cpp). All plans are made before the IR
//    changes, since they rest on one analysis of effects.
// 3. Clone each condition or body that has users outside its group.
// 4. Erase each body's control outputs, and add its sources and sinks. The
//    condition gets sources too, for the resources that it accesses.
// 5. Make each While start its chains from a constant, and carry them.

#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Chains/ChainPlan.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_CONTROLTODATAOUTPUTS
#include "Transforms/Passes.h.inc"

namespace {

using executor::IslandOp;

LogicalResult refuseFunction(func::FuncOp function) {
  InFlightDiagnostic error =
      function.emitError("the body of each function must be one "
                         "tf_executor.graph; run --statelift-to-graphs first");
  Block &entry = function.front();
  Operation *stray = isa<executor::GraphOp>(entry.front())
                         ? entry.front().getNextNode()
                         : &entry.front();
  error.attachNote(stray->getLoc()) << "this op is outside that graph";
  return error;
}

LogicalResult refuseIsland(IslandOp island) {
  InFlightDiagnostic error =
      island.emitError("each island must wrap a single op; run "
                       "--tf-executor-break-up-islands first");
  Block &body = island.getBody().front();
  if (llvm::hasNItemsOrMore(body, 3))
    error.attachNote(body.front().getNextNode()->getLoc())
        << "this is its second op";
  else
    error.attachNote(body.back().getLoc())
        << "this does not yield exactly the results of one op";
  return error;
}

/// Checks that `function` is one graph of single-op islands.
LogicalResult checkForm(func::FuncOp function) {
  if (function.isExternal())
    return success();
  if (!function.getBody().hasOneBlock() ||
      !llvm::hasNItems(function.front(), 2) ||
      !isa<executor::GraphOp>(function.front().front()))
    return refuseFunction(function);
  for (auto island : graphOf(function).getBody().getOps<IslandOp>())
    if (!island.getWrapped())
      return refuseIsland(island);
  return success();
}

void remarkOnObstacle(Operation *obstacle, ArrayRef<tf::WhileOp> loops) {
  InFlightDiagnostic remark = emitRemark(obstacle->getLoc())
                              << "the effects of '" << obstacle->getName()
                              << "' are unknown, so the iterations of @"
                              << tf::WhileOp(loops[0]).getBody()
                              << " cannot overlap";
  for (tf::WhileOp loop : loops)
    remark.attachNote(loop.getLoc()) << "this loop runs that body";
}

Type chainType(MLIRContext *context) {
  return RankedTensorType::get({}, IntegerType::get(context, 32));
}

IslandOp identityIsland(OpBuilder &builder, Value chain, ValueRange controls) {
  return executor::wrapInIsland(
      builder,
      tf::create(builder, chain.getLoc(), "Identity", chain, chain.getType()),
      controls);
}

/// Adds an argument to `function` for each chain, and a source that the chain's
/// `waiting` islands wait for. Returns the new arguments. If `function` is a
/// clone, `copies` maps the planned islands to its own.
ValueRange addChainArguments(func::FuncOp function, ArrayRef<Chain> chains,
                             SmallVector<Operation *> Chain::*waiting,
                             const IRMapping &copies) {
  SmallVector<unsigned> positions(chains.size(), function.getNumArguments());
  SmallVector<Type> types(chains.size(), chainType(function.getContext()));
  std::ignore = function.insertArguments(
      positions, types, {}, SmallVector(chains.size(), function.getLoc()));
  ValueRange arguments = function.getArguments().take_back(chains.size());
  auto builder = OpBuilder::atBlockBegin(&graphOf(function).getBody().front());
  for (auto [chain, argument] : llvm::zip(chains, arguments)) {
    if ((chain.*waiting).empty())
      continue;
    Value source = identityIsland(builder, argument, {}).getControl();
    for (Operation *island : chain.*waiting)
      cast<IslandOp>(copies.lookupOrDefault(island))
          .getControlInputsMutable()
          .append(source);
  }
  return arguments;
}

/// Erases the fetch's control edges, and the NoOp islands that only they used.
void eraseControlOutputs(executor::GraphOp graph) {
  executor::FetchOp fetch = graph.getFetch();
  DenseSet<Operation *> released;
  for (Value control : fetch.getValues().drop_front(graph.getNumResults()))
    released.insert(control.getDefiningOp());
  fetch->eraseOperands(graph.getNumResults(),
                       fetch->getNumOperands() - graph.getNumResults());
  for (Operation &node :
       llvm::make_early_inc_range(llvm::reverse(graph.getBody().front()))) {
    if (!released.contains(&node) || !isNoOp(&node) || !node.use_empty())
      continue;
    for (Value control : node.getOperands())
      released.insert(control.getDefiningOp());
    node.erase();
  }
}

/// Replaces the body's control outputs by the chains.
void chainBody(func::FuncOp body, ArrayRef<Chain> chains,
               const IRMapping &copies) {
  executor::GraphOp graph = graphOf(body);
  eraseControlOutputs(graph);
  ValueRange arguments =
      addChainArguments(body, chains, &Chain::waitingInBody, copies);
  OpBuilder builder(graph.getFetch());
  SmallVector<Value> sinks;
  for (auto [chain, argument] : llvm::zip(chains, arguments)) {
    auto controls = llvm::map_to_vector(chain.awaited, [&](Operation *island) {
      return Value(copies.lookupOrDefault(island)->getResults().back());
    });
    sinks.push_back(identityIsland(builder, argument, controls).getResult(0));
  }
  graph.getFetch().getValuesMutable().append(sinks);
  Operation *extended = extend(graph, {}, arguments.getTypes());
  std::ignore =
      body.insertResults(SmallVector(chains.size(), body.getNumResults()),
                         arguments.getTypes(), {});
  Operation &terminator = body.front().back();
  terminator.insertOperands(terminator.getNumOperands(),
                            extended->getResults().take_back(chains.size()));
}

/// Adds `count` chains to the values that `loop` carries, each starting from a
/// constant.
void passChains(tf::WhileOp loop, size_t count) {
  auto island = cast<IslandOp>(loop->getParentOp());
  OpBuilder builder(island);
  Value one = tf::scalar(builder, loop.getLoc(), builder.getI32IntegerAttr(1));
  Value start =
      executor::wrapInIsland(builder, one.getDefiningOp()).getResult(0);
  Operation *extended = extend(loop, SmallVector(count, start),
                               SmallVector(count, start.getType()));
  IslandOp wider =
      executor::wrapInIsland(builder, extended, island.getControlInputs());
  wider->setDiscardableAttrs(island->getDiscardableAttrDictionary());
  for (auto [old, output] : llvm::zip(island.getOutputs(), wider.getOutputs()))
    old.replaceAllUsesWith(output);
  island.getControl().replaceAllUsesWith(wider.getControl());
  island.erase();
}

/// The indices of a loop's condition and body among its callees.
enum : uint8_t { Condition, Body };

/// The loops that share one condition and one body.
struct Group {
  SmallVector<tf::WhileOp, 1> loops;
  std::optional<ChainPlan> plan;
  /// The condition and the body that receive the chains: the originals, or
  /// clones.
  SmallVector<func::FuncOp, 2> chained;
  /// For each clone in `chained`, the map from the planned islands to its own.
  std::array<IRMapping, 2> copies;
};

struct ControlToDataOutputs
    : impl::ControlToDataOutputsBase<ControlToDataOutputs> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp function : hostFunctions(getOperation()))
      if (failed(checkForm(function)))
        return signalPassFailure();
    EffectAnalysis effects(getOperation());
    CallGraph &calls = effects.aliases.calls;

    MapVector<std::pair<Attribute, Attribute>, Group> groups;
    forEachLoop([&](tf::WhileOp loop) {
      groups[{loop.getCondAttr(), loop.getBodyAttr()}].loops.push_back(loop);
    });
    for (Group &group : llvm::make_second_range(groups))
      group.plan = plan(group.loops, effects);
    // A function may be the body of one group and the condition of another, so
    // all clones are made before any function is changed.
    for (Group &group : llvm::make_second_range(groups))
      if (group.plan)
        cloneIfShared(group, calls);
    for (const auto &[loops, plan, chained, copies] :
         llvm::make_second_range(groups)) {
      if (!plan)
        continue;
      addChainArguments(chained[Condition], plan->chains,
                        &Chain::waitingInCondition, copies[Condition]);
      chainBody(chained[Body], plan->chains, copies[Body]);
    }

    forEachLoop([&](tf::WhileOp loop) {
      const Group &group = groups[{loop.getCondAttr(), loop.getBodyAttr()}];
      if (!group.plan)
        return;
      calls.redirect(loop, group.chained);
      if (!group.plan->chains.empty())
        passChains(loop, group.plan->chains.size());
    });
  }

  /// Visits the loops that are nodes of a function's graph.
  void forEachLoop(function_ref<void(tf::WhileOp)> visit) {
    SmallVector<tf::WhileOp> loops;
    for (func::FuncOp function : hostFunctions(getOperation()))
      if (!function.isExternal())
        for (auto island : graphOf(function).getBody().getOps<IslandOp>())
          if (auto loop = dyn_cast<tf::WhileOp>(island.getWrapped()))
            loops.push_back(loop);
    llvm::for_each(loops, visit);
  }

  /// Returns an empty optional if the loops have no control outputs, or must
  /// keep them.
  std::optional<ChainPlan> plan(ArrayRef<tf::WhileOp> loops,
                                const EffectAnalysis &effects) const {
    SmallVector<func::FuncOp, 2> callees =
        effects.aliases.calls.calleesOf(loops[0]);
    if (callees[Condition].isExternal() || callees[Body].isExternal() ||
        callees[Condition] == callees[Body])
      return std::nullopt;
    executor::GraphOp graph = graphOf(callees[Body]);
    if (graph.getFetch()->getNumOperands() == graph.getNumResults())
      return std::nullopt;
    ChainPlan plan = planChains(loops, effects, compositeDevices);
    if (!plan.obstacle)
      return plan;
    if (remarks)
      remarkOnObstacle(plan.obstacle, loops);
    return std::nullopt;
  }

  static void cloneIfShared(Group &group, CallGraph &calls) {
    group.chained = calls.calleesOf(group.loops[0]);
    for (auto [function, mapping] : llvm::zip(group.chained, group.copies))
      if (calls.numUses(function) != group.loops.size())
        function = calls.clone(function, "_chained", mapping);
  }
};

} // namespace
} // namespace statelift
