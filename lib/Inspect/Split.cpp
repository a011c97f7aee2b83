// Reads the split off the graphs that the executor would be given.

#include "Inspect/Split.h"

#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/OpView.h"
#include "IR/Diagnostics.h"
#include "Transforms/Chains/ChainPlan.h"
#include "Transforms/Clustering/Placement.h"
#include "Transforms/Passes.h"

namespace statelift {
namespace {

std::string stringAttribute(Operation *op, StringRef name) {
  auto attribute = op->getAttrOfType<StringAttr>(name);
  return attribute ? attribute.str() : "";
}

bool isShown(Operation *op) {
  return !isa<tf::ConstOp>(op) && !tf::isIdentity(op) &&
         tf::opName(op) != "NoOp" && allocatedBy(op).empty();
}

std::string roleOf(Operation *op, size_t index) {
  if (isa<tf::WhileOp>(op))
    return index == 0 ? "condition" : "body";
  if (isa<tf::IfOp>(op))
    return index == 0 ? "then" : "else";
  return text("branch ", index);
}

class Reader {
public:
  explicit Reader(ModuleOp module) : effects(module) {}

  Split read(executor::GraphOp graph) {
    Split split;
    // Maps a shown island to its step, and a hidden one to the steps that it
    // waits for.
    DenseMap<Operation *, std::set<int>> stepsOf;
    for (auto island : graph.getBody().getOps<executor::IslandOp>()) {
      std::set<int> after;
      island.walk([&](Operation *op) {
        for (Value operand : op->getOperands())
          after.merge(stepsOf.lookup(operand.getDefiningOp()));
      });
      Operation *op = island.getWrapped();
      if (isShown(op)) {
        split.push_back(stepOf(op));
        split.back().after = std::exchange(after, {split.back().id});
      }
      stepsOf[island] = after;
    }
    return split;
  }

private:
  SplitStep stepOf(Operation *op) {
    SplitStep step{.id = numSteps++,
                   .op = tf::originalName(op).str(),
                   .node = describe(op->getLoc()),
                   .reason = stringAttribute(op, kHostReason)};
    if (auto execute = dyn_cast<ExecuteOp>(op)) {
      readCluster(execute, step);
    } else if (auto graph = dyn_cast<executor::GraphOp>(op)) {
      step.op = "graph";
      step.blocks.push_back({"nodes", read(graph)});
    } else if (tf::isFunctional(op)) {
      for (auto [index, callee] : llvm::enumerate(calls().calleesOf(op))) {
        for (auto [input, argument] :
             llvm::zip(tf::inputsOf(op), callee.getArguments()))
          if (tf::isHandle(input))
            passed.try_emplace(argument, namesOf(input));
        step.blocks.push_back({roleOf(op, index), read(graphOf(callee))});
      }
    } else if (step.reason.empty()) {
      step.reason = "it passes a variable's value with no copy";
    }
    if (auto loop = dyn_cast<tf::WhileOp>(op))
      readChains(loop, step);
    return step;
  }

  void readCluster(ExecuteOp execute, SplitStep &step) {
    step.op = "cluster";
    func::FuncOp callee = calls().lookup(execute.getCalleeAttr());
    callee.getBody().walk([&](Operation *op) {
      if (!isa<tf::ConstOp>(op) && !op->hasTrait<OpTrait::IsTerminator>())
        ++step.numOps;
      for (StringRef mark : {kNeedsValues, kNotStatic})
        if (op->hasAttr(mark))
          step.reason = text("in ", describe(op->getLoc()), ", ",
                             stringAttribute(op, mark));
    });
    for (auto [index, operand] : llvm::enumerate(execute.getArgs()))
      if (aliasedResult(callee, index))
        step.updates.merge(namesOf(operand));
  }

  void readChains(tf::WhileOp loop, SplitStep &step) {
    ChainPlan plan = planChains(loop, effects, /*compositeDevices=*/false);
    if (plan.obstacle)
      step.obstacle = text(tf::originalName(plan.obstacle), ", ",
                           describe(plan.obstacle->getLoc()));
    for (const Chain &chain : plan.chains) {
      std::set<std::string> names;
      for (Operation *island : chain.waitingInBody)
        for (auto [resource, access] : effects.of(island).accesses)
          if (access == Access::Write)
            names.merge(namesOf(resource));
      if (!names.empty())
        step.chains.push_back(names);
    }
  }

  std::set<std::string> namesOf(Value handle) const {
    std::set<std::string> names;
    for (Resource resource : effects.aliases.resourcesOf(handle))
      names.merge(namesOf(resource));
    return names;
  }

  std::set<std::string> namesOf(Resource resource) const {
    if (auto handle = dyn_cast_if_present<Value>(resource))
      return isa<BlockArgument>(handle) ? passed.lookup(handle)
                                        : std::set{describe(handle.getLoc())};
    return {sharedNameOf(resource).str()};
  }

  const CallGraph &calls() const { return effects.aliases.calls; }

  EffectAnalysis effects;
  /// Maps each handle argument of a function to the names of the variables or
  /// tables that are passed for it.
  DenseMap<Value, std::set<std::string>> passed;
  int numSteps = 0;
};

} // namespace

std::pair<Split, SizeFacts> splitOf(CompiledSignature &signature,
                                    ArrayRef<TensorSpec> inputs,
                                    const Variables &variables) {
  std::unique_lock lock = signature.lockContext();
  OwningOpRef<ModuleOp> module = signature.normalized();
  Forecast forecast = dryRun(signature, inputs, variables);
  forecast.verdicts.mark(*module);
  bool isWhole = signature.whole() && forecast.verdicts.count() == 0;
  runPipeline(*module, [&](OpPassManager &passes) {
    addInspectionPipeline(passes, isWhole);
  });
  return {Reader(*module).read(graphOf(entryOf(*module))), forecast.sizes};
}

} // namespace statelift
