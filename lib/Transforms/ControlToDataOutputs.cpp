// All loops are planned first (see Chains/), against one analysis. Then their
// functions get the chains, and last the While ops do.

#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Chains/ChainPlan.h"
#include "Transforms/Passes.h"
#include "Transforms/Rewriting.h"

namespace statelift {

#define GEN_PASS_DEF_CONTROLTODATAOUTPUTS
#include "Transforms/Passes.h.inc"

namespace {

using executor::IslandOp;

LogicalResult checkForm(func::FuncOp function) {
  if (function.isExternal())
    return success();
  if (!function.getBody().hasOneBlock() ||
      !llvm::hasNItems(function.front(), 2) ||
      !isa<executor::GraphOp>(function.front().front()))
    return function.emitError(
        "the body of each function must be one tf_executor.graph");
  for (auto island : graphOf(function).getBody().getOps<IslandOp>())
    if (!island.getWrapped())
      return island.emitError("each island must wrap a single op; run "
                              "--tf-executor-break-up-islands first");
  return success();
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

/// Gives `function` an argument for each chain, which its `waiting` islands
/// wait for. `copies` leads from the planned islands to the function's own.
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

/// Erases the fetch's control edges, and the barriers that only they used.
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

/// Has `loop` start `count` chains, and carry them.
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

/// The loops that have one body and one condition.
struct Group {
  SmallVector<tf::WhileOp, 1> loops;
  std::optional<ChainPlan> plan;
  /// The condition and the body that have the chains.
  SmallVector<func::FuncOp, 2> chained;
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
    // Copies are taken before anything is changed.
    std::vector<std::array<IRMapping, 2>> copies(groups.size());
    for (auto [entry, mappings] : llvm::zip(groups, copies))
      chooseFunctions(entry.second, mappings, calls);
    for (auto [entry, mappings] : llvm::zip(groups, copies)) {
      if (const auto &[loops, plan, chained] = entry.second; plan) {
        addChainArguments(chained[0], plan->chains, &Chain::waitingInCondition,
                          mappings[0]);
        chainBody(chained[1], plan->chains, mappings[1]);
      }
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

  std::optional<ChainPlan> plan(ArrayRef<tf::WhileOp> loops,
                                const EffectAnalysis &effects) const {
    SmallVector<func::FuncOp, 2> callees =
        effects.aliases.calls.calleesOf(loops[0]);
    if (callees[0].isExternal() || callees[1].isExternal() ||
        callees[0] == callees[1])
      return std::nullopt;
    executor::GraphOp graph = graphOf(callees[1]);
    if (graph.getFetch()->getNumOperands() == graph.getNumResults())
      return std::nullopt;
    ChainPlan plan = planChains(loops, effects, compositeDevices);
    if (!plan.obstacle)
      return plan;
    if (remarks)
      emitRemark(plan.obstacle->getLoc())
          << "the effects of '" << plan.obstacle->getName()
          << "' are unknown, so the iterations of @" << callees[1].getName()
          << " cannot overlap";
    return std::nullopt;
  }

  static void chooseFunctions(Group &group, std::array<IRMapping, 2> &copies,
                              CallGraph &calls) {
    if (!group.plan)
      return;
    group.chained = calls.calleesOf(group.loops[0]);
    for (auto [function, mapping] : llvm::zip(group.chained, copies))
      if (calls.numUses(function) != group.loops.size())
        function = calls.clone(function, "_chained", mapping);
  }
};

} // namespace
} // namespace statelift
