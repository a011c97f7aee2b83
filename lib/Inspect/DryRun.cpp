#include "Inspect/DryRun.h"

#include "Dialect/TF/OpView.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

/// Lowers each cluster whose arguments have known shapes.
class DryRun {
public:
  DryRun(ModuleOp module, const Variables &variables, Verdicts &verdicts)
      : symbols(module), variables(variables), verdicts(verdicts),
        numKnown(verdicts.count()) {}

  void assume(Value value, const TensorSpec &spec) {
    if (!spec.shape)
      return;
    Shape shape = *spec.shape;
    llvm::replace(shape, kOpenSize, int64_t{1});
    specs[value] = {spec.dtype, shape};
  }

  void visit(Operation *op) {
    if (auto execute = dyn_cast<ExecuteOp>(op)) {
      lower(execute);
    } else if (auto handle = dyn_cast<tf::VarHandleOp>(op)) {
      if (const Variable *variable =
              variables.find(handle.getSharedName().value_or("")))
        assume(handle, variable->spec);
    } else if (isa<tf::ReadVariableOp>(op)) {
      pass(op->getOperands(), op->getResults());
    } else if (isRegionLoop(op)) {
      for (Region &region : op->getRegions())
        pass(op->getOperands(), region.getArguments());
    }
  }

private:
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
                         shapeOf(result)};
    } catch (const lowering::NotStatic &problem) {
      if (problem.reason != lowering::NotStatic::Reason::MayNotRun)
        verdicts.learn(problem, numKnown);
    } catch (const Error &error) {
      if (error.kind() == ErrorKind::OutOfMemory)
        throw;
      // It needs real values, or the sizes that were made up do not fit.
      return;
    }
  }

  SymbolTable symbols;
  const Variables &variables;
  Verdicts &verdicts;
  int64_t numKnown;
  DenseMap<Value, ArgumentSpec> specs;
};

} // namespace

Verdicts dryRun(const CompiledSignature &signature, ArrayRef<TensorSpec> inputs,
                const Variables &variables) {
  Verdicts verdicts = signature.verdicts();
  for (int64_t known = -1; known != verdicts.count();) {
    known = verdicts.count();
    OwningOpRef<ModuleOp> module = signature.normalized();
    verdicts.mark(*module);
    runPipeline(*module, addDryRunPipeline);
    func::FuncOp main = entryOf(*module);
    DryRun run(*module, variables, verdicts);
    for (auto [argument, spec] : llvm::zip(main.getArguments(), inputs))
      run.assume(argument, spec);
    main.walk<WalkOrder::PreOrder>([&](Operation *op) { run.visit(op); });
  }
  return verdicts;
}

} // namespace statelift
