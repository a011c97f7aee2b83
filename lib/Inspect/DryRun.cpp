#include "Inspect/DryRun.h"

#include "Dialect/TF/OpView.h"
#include "Inspect/OpenInputs.h"
#include "Inspect/SizeConditions.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

/// Lowers each cluster whose arguments have known shapes.
class DryRun {
public:
  /// The run takes place in the thread's space, which has the open sizes of the
  /// `inputs`.
  DryRun(ModuleOp module, const OpenInputs &inputs, const Variables &variables)
      : main(entryOf(module)), symbols(module), inputs(inputs),
        variables(variables) {
    for (auto [index, input] : llvm::enumerate(inputs.specs))
      if (input.shape)
        specs[main.getArgument(index)] = {input.dtype, inputs.sizesOf(index)};
    SmallVector<Operation *> ops;
    main.walk<WalkOrder::PreOrder>([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops)
      visit(op);
  }

  SizeFacts sizeFacts() const {
    SizeFacts facts;
    // An error's message pins the sizes that it shows.
    if (refusal || inputs.places.empty())
      return facts;
    for (const auto &[openSize, cause] : inputs.pins())
      facts.pins.push_back({inputs.names[openSize], cause});
    if (!facts.pins.empty())
      return facts;
    for (Value result : main->getRegion(0).front().back().getOperands()) {
      auto &formulas = facts.outputs.emplace_back();
      if (!specs.contains(result))
        continue;
      formulas.emplace();
      for (Size size : specs.at(result).shape)
        formulas->push_back(SizeSpace::current().toString(size, inputs.names));
    }
    for (const SizeCondition &condition : sizeConditions())
      if (!condition.isNonEmpty)
        facts.conditions.push_back(condition.toString(inputs.names));
    return facts;
  }

  /// The ops at which a cluster must be split.
  std::vector<lowering::NotStatic> problems;
  /// The first error that other sizes might not give.
  std::optional<Error> refusal;

private:
  void visit(Operation *op) {
    if (auto execute = dyn_cast<ExecuteOp>(op)) {
      lower(execute);
    } else if (auto handle = dyn_cast<tf::VarHandleOp>(op)) {
      if (const Variable *variable =
              variables.find(handle.getSharedName().value_or("")))
        assume(handle, variable->spec);
    } else if (isa<tf::ReadVariableOp>(op) || tf::isIdentity(op)) {
      pass(op->getOperands(), op->getResults());
    } else if (isRegionLoop(op)) {
      for (Region &region : op->getRegions())
        pass(op->getOperands(), region.getArguments());
    }
  }

  /// Only a call can tell the open sizes of a variable.
  void assume(Value handle, const TensorSpec &spec) {
    if (spec.shape && !llvm::is_contained(*spec.shape, kOpenSize))
      specs[handle] = {spec.dtype, *spec.shape};
  }

  void pass(ValueRange sources, ValueRange targets) {
    for (auto [source, target] : llvm::zip(sources, targets))
      if (specs.contains(source))
        specs.try_emplace(target, specs.lookup(source));
  }

  void lower(ExecuteOp execute) {
    std::vector<ArgumentSpec> arguments;
    for (Value operand : execute.getArgs()) {
      if (!specs.contains(operand))
        return;
      arguments.push_back(specs[operand]);
    }
    auto callee = symbols.lookup<func::FuncOp>(execute.getCallee());
    try {
      OwningOpRef<func::FuncOp> lowered = lowerToStableHLO(callee, arguments);
      SmallVector<Value> results =
          unaliasedResults(callee, lowered->front().back().getOperands());
      for (auto [output, result] : llvm::zip(execute.getResults(), results))
        specs[output] = {tf::isString(output.getType()) ? DType::String
                                                        : dtypeOf(result),
                         sizesOf(result)};
    } catch (const lowering::NeedsArguments &) {
      return;
    } catch (const lowering::NotStatic &problem) {
      if (problem.reason != lowering::NotStatic::Reason::MayNotRun)
        problems.push_back(problem);
      else if (!refusal)
        refusal = problem;
    } catch (const Error &error) {
      lowering::rethrowIfTransient(error);
      if (!refusal)
        refusal = error;
    }
  }

  func::FuncOp main;
  SymbolTable symbols;
  const OpenInputs &inputs;
  const Variables &variables;
  DenseMap<Value, ArgumentSpec> specs;
};

} // namespace

Forecast dryRun(const CompiledSignature &signature, ArrayRef<TensorSpec> inputs,
                const Variables &variables) {
  Forecast forecast{signature.verdicts()};
  Verdicts &verdicts = forecast.verdicts;
  OpenInputs open(inputs);
  for (int64_t known = -1; known != verdicts.count();) {
    known = verdicts.count();
    OwningOpRef<ModuleOp> module = signature.normalized();
    verdicts.mark(*module);
    runPipeline(*module, addDryRunPipeline);
    open.chooseSamples([&] {
      if (std::optional<Error> refusal =
              DryRun(*module, open, variables).refusal)
        throw Error(*refusal);
    });
    SizeSpace space;
    open.addTo(space);
    DryRun run(*module, open, variables);
    for (const lowering::NotStatic &problem : run.problems)
      verdicts.learn(problem, known);
    forecast.sizes = run.sizeFacts();
  }
  return forecast;
}

} // namespace statelift
