// Resources whose accesses must be ordered together form an equivalence class,
// and each class gets one chain.
//
// 1. Collect the resources that each island of the body and the condition
//    accesses. An op of unknown effects may touch any, so it ends the planning.
// 2. Join the classes of handles that may refer to one variable.
// 3. Join the classes of the written resources that one op accesses, so that
//    each island belongs to one chain. A resource that is only read needs no
//    order, and is joined with no other.
// 4. Attach each island to the chain of its class.
// 5. Add a chain for the ops that can fail and that nothing else waits for,
//    since they would otherwise be pruned with the control outputs.

#include "Transforms/Chains/ChainPlan.h"

#include "Dialect/TF/ControlFlow.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace statelift {
namespace {

using executor::IslandOp;
using Accesses = decltype(Effects::accesses);

/// Returns the nodes of the graph that `node` directly depends on.
llvm::SmallSetVector<Operation *, 4> sourcesOf(Operation *node) {
  llvm::SmallSetVector<Operation *, 4> sources;
  node->walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getBlock() == node->getBlock())
        sources.insert(source);
  });
  return sources;
}

/// Adds `roots` to `reached`, with all the nodes that they depend on.
void addWithSources(DenseSet<Operation *> &reached,
                    SmallVector<Operation *> roots) {
  while (!roots.empty())
    if (Operation *node = roots.pop_back_val();
        node && reached.insert(node).second)
      llvm::append_range(roots, sourcesOf(node));
}

SmallVector<Operation *> definitionsOf(ValueRange values) {
  return llvm::map_to_vector(values, [](Value v) { return v.getDefiningOp(); });
}

class Planner {
public:
  Planner(ArrayRef<tf::WhileOp> loops, const EffectAnalysis &effects,
          bool compositeDevices)
      : loops(loops), effects(effects), compositeDevices(compositeDevices),
        cond(effects.aliases.calls.calleesOf(loops[0])[0]),
        body(effects.aliases.calls.calleesOf(loops[0])[1]) {}

  ChainPlan run() {
    collectAccesses();
    if (!plan.obstacle)
      joinPassedHandles();
    if (!plan.obstacle) {
      joinAccessedTogether();
      assignChains();
      chainFallibleOps();
    }
    return plan;
  }

private:
  /// Maps an argument of the condition to the body's argument of the same
  /// index, since the loop passes both the same handle. Other resources map to
  /// themselves.
  Resource asBodyResource(Resource resource) {
    BlockArgument argument = argumentOf(resource);
    return argument ? Value(body.getArgument(argument.getArgNumber()))
                    : resource;
  }

  /// Whether `handle` is an argument to which every loop passes a variable on a
  /// composite device, which has one copy on each physical device.
  bool isComposite(Value handle) const {
    auto argument = dyn_cast<BlockArgument>(handle);
    return argument && llvm::all_of(loops, [&](tf::WhileOp loop) {
             auto outer = dyn_cast<BlockArgument>(
                 loop.getOperand(argument.getArgNumber()));
             auto caller = loop->getParentOfType<func::FuncOp>();
             return outer && outer.getOwner() == &caller.front() &&
                    caller.getArgAttr(outer.getArgNumber(),
                                      "tf._composite_device");
           });
  }

  Accesses accessesOf(IslandOp island) {
    Operation *op = island.getWrapped();
    Accesses accesses;
    auto device = op->getAttrOfType<StringAttr>("device");
    if (compositeDevices && device && !device.empty() && tf::takesHandles(op) &&
        !effects.of(op).accesses.empty() &&
        llvm::all_of(op->getOperands(), [&](Value operand) {
          return !tf::isHandle(operand) || isComposite(operand);
        })) {
      accesses[device] = Access::Write;
      return accesses;
    }
    for (auto [resource, access] : effects.of(op).accesses)
      if (!isFresh(resource))
        accesses[asBodyResource(resource)] = access;
    return accesses;
  }

  /// Returns the op of unknown effects within `op`, or null. As with the loop's
  /// own condition, an inner loop's condition is not searched: a condition runs
  /// to its end between iterations, so only its accesses to resources can
  /// conflict with a body.
  Operation *barrierIn(Operation *op) const {
    Operation *part =
        isa<tf::WhileOp>(op) ? effects.aliases.calls.calleesOf(op)[1] : op;
    return effects.of(part).barrier();
  }

  void collectAccesses() {
    for (func::FuncOp function : {body, cond}) {
      for (auto island : graphOf(function).getBody().getOps<IslandOp>()) {
        Accesses accesses = accessesOf(island);
        if (!plan.obstacle && function == body)
          plan.obstacle = barrierIn(island.getWrapped());
        if (!plan.obstacle && accesses.contains(Resource()))
          plan.obstacle = island.getWrapped();
        if (!accesses.empty())
          accessingIslands.emplace_back(island, std::move(accesses));
      }
    }
  }

  /// Joins the handles that a caller binds to one variable, and those that the
  /// body swaps from one iteration to the next.
  void joinPassedHandles() {
    for (auto [index, next] : llvm::enumerate(tf::yieldedBy(body.getBody()))) {
      if (!tf::isHandle(next))
        continue;
      Value argument = body.getArgument(index);
      for (Value handle : {next, argument, Value(cond.getArgument(index))}) {
        for (Resource resource : effects.aliases.resourcesOf(handle)) {
          // A resource that one iteration allocates and hands to the next
          // is shared, but no argument names it, so no chain can order it.
          if (!resource || isFresh(resource))
            plan.obstacle = next.getDefiningOp() ? next.getDefiningOp() : body;
          classes.unionSets(argument, asBodyResource(resource));
        }
      }
    }
  }

  /// Finds the resources whose class is written, and joins those of them that a
  /// single island accesses.
  void joinAccessedTogether() {
    DenseSet<Resource> leaders;
    for (auto &[island, accesses] : accessingIslands)
      for (auto [resource, access] : accesses)
        if (access == Access::Write)
          leaders.insert(classes.getOrInsertLeaderValue(resource));
    for (auto &[island, accesses] : accessingIslands)
      for (Resource resource : llvm::make_first_range(accesses))
        if (leaders.contains(classes.getOrInsertLeaderValue(resource)))
          written.insert(resource);
    for (auto &[island, accesses] : accessingIslands)
      for (Resource resource : llvm::make_first_range(accesses))
        if (written.contains(resource))
          classes.unionSets(mainResource(accesses), resource);
  }

  /// Returns the resource whose class decides an island's chain.
  Resource mainResource(const Accesses &accesses) const {
    for (Resource resource : llvm::make_first_range(accesses))
      if (written.contains(resource))
        return resource;
    return accesses.front().first;
  }

  /// An island waits for its chain's source only if its class is written. The
  /// sink waits for every island that had a path to the fetch, so that the
  /// island still runs.
  void assignChains() {
    addWithSources(reachingFetch, {graphOf(body).getFetch()});
    DenseMap<Resource, size_t> indexOf;
    for (auto &[island, accesses] : accessingIslands) {
      Resource resource = mainResource(accesses);
      bool inBody = island->getParentOfType<func::FuncOp>() == body;
      if (!inBody && !written.contains(resource))
        continue;
      auto [entry, isNew] = indexOf.try_emplace(
          classes.getOrInsertLeaderValue(resource), plan.chains.size());
      Chain &chain =
          isNew ? plan.chains.emplace_back() : plan.chains[entry->second];
      if (written.contains(resource))
        (inBody ? chain.waitingInBody : chain.waitingInCondition)
            .push_back(island);
      if (reachingFetch.contains(island))
        chain.awaited.push_back(island);
    }
    llvm::for_each(plan.chains, dropImplied);
  }

  /// Removes each awaited island that another awaited island already waits for,
  /// directly or through NoOps.
  static void dropImplied(Chain &chain) {
    SetVector<Operation *> implied;
    for (Operation *island : chain.awaited)
      implied.insert_range(sourcesOf(island));
    // A redundant edge does no harm, so the search is cut short to keep it
    // linear.
    constexpr size_t kMaxStepsPerIsland = 16;
    for (size_t next = 0; next != implied.size() &&
                          next < kMaxStepsPerIsland * chain.awaited.size();
         ++next)
      if (isNoOp(implied[next]) &&
          implied[next]->getNumOperands() <= kMaxStepsPerIsland)
        implied.insert_range(sourcesOf(implied[next]));
    llvm::erase_if(chain.awaited,
                   [&](Operation *island) { return implied.contains(island); });
  }

  /// Adds a chain for the ops that can fail and would be left with no path to
  /// the fetch. Its sink waits for them, but no op waits for its source.
  void chainFallibleOps() {
    executor::GraphOp graph = graphOf(body);
    DenseSet<Operation *> kept;
    addWithSources(kept, definitionsOf(graph.getFetch().getValues().take_front(
                             graph.getNumResults())));
    for (const Chain &chain : plan.chains)
      addWithSources(kept, chain.awaited);
    Chain failures;
    for (Operation &node : llvm::reverse(graph.getBody().front())) {
      const Effects &own = effects.of(&node);
      if (own.mayFail && own.accesses.empty() &&
          reachingFetch.contains(&node) && !kept.contains(&node)) {
        failures.awaited.push_back(&node);
        addWithSources(kept, {&node});
      }
    }
    if (!failures.awaited.empty())
      plan.chains.push_back(failures);
  }

  ArrayRef<tf::WhileOp> loops;
  const EffectAnalysis &effects;
  bool compositeDevices;
  func::FuncOp cond;
  func::FuncOp body;

  ChainPlan plan;
  std::vector<std::pair<Operation *, Accesses>> accessingIslands;
  llvm::EquivalenceClasses<Resource> classes;
  DenseSet<Resource> written;
  /// The nodes of the body that have a path to its fetch before the rewrite.
  DenseSet<Operation *> reachingFetch;
};

} // namespace

bool isNoOp(Operation *node) {
  auto island = dyn_cast<IslandOp>(node);
  return island && tf::opName(island.getWrapped()) == "NoOp";
}

executor::GraphOp graphOf(func::FuncOp function) {
  return cast<executor::GraphOp>(function.front().front());
}

ChainPlan planChains(ArrayRef<tf::WhileOp> loops, const EffectAnalysis &effects,
                     bool compositeDevices) {
  return Planner(loops, effects, compositeDevices).run();
}

} // namespace statelift
