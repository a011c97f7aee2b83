#include "Runtime/Program.h"

#include "Support/Diagnostics.h"
#include "Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

namespace statelift {

void runPipeline(ModuleOp module, void (*build)(OpPassManager &)) {
  PassManager passes(module.getContext());
  build(passes);
  DiagnosticCapture capture(module.getContext());
  capture.check(passes.run(module));
}

Program::Program(OwningOpRef<ModuleOp> source, Variables &variables)
    : module(std::move(source)) {
  runPipeline(*module, addNormalizePipeline);
  std::string missing = reportMissingRules(*module);
  require(missing.empty(), missing);
  func::FuncOp main = *module->getOps<func::FuncOp>().begin();
  runPipeline(*module, addBridgePipeline);
  bind(main, variables);
}

void Program::bind(func::FuncOp main, Variables &variables) {
  auto variableOf = [&](Value handle) {
    return &variables.get(
        *handle.getDefiningOp<tf::VarHandleOp>().getSharedName());
  };
  ExecuteOp execute;
  for (Operation &op : main.front().without_terminator()) {
    if (auto read = dyn_cast<tf::ReadVariableOp>(op); read && read->use_empty())
      touched.push_back(variableOf(read.getResource()));
    else if (isa<ExecuteOp>(op) && !execute)
      execute = cast<ExecuteOp>(op);
    else
      require(isa<tf::VarHandleOp>(op), describe(op.getLoc()), ": ",
              op.getName(), " cannot be part of one compiled program");
  }
  // A signature that does nothing still needs a function to compile.
  if (!execute) {
    function = func::FuncOp::create(
        main.getLoc(), "nothing", FunctionType::get(main.getContext(), {}, {}));
    module->push_back(function);
    auto builder = OpBuilder::atBlockEnd(function.addEntryBlock());
    func::ReturnOp::create(builder, main.getLoc());
    return;
  }

  function = module->lookupSymbol<func::FuncOp>(execute.getCalleeAttr());
  BitVector isUpdate(function.getNumResults());
  for (auto [index, operand] : llvm::enumerate(execute.getArgs())) {
    if (auto input = dyn_cast<BlockArgument>(operand)) {
      arguments.push_back({.input = input.getArgNumber()});
      continue;
    }
    arguments.push_back(
        {.variable = variableOf(operand),
         .isWriteOnly = function.getArgAttr(index, kWriteOnly) != nullptr,
         .updatedBy = aliasedResult(function, index)});
    if (std::optional<unsigned> result = arguments.back().updatedBy)
      isUpdate.set(*result);
  }
  auto remaining = llvm::to_vector(isUpdate.flip().set_bits());
  for (Value output : main.front().back().getOperands())
    outputs.push_back(remaining[cast<OpResult>(output).getResultNumber()]);
}

ArgumentSpec Program::specOf(const Argument &argument,
                             std::span<const Tensor> inputs) {
  Variable *variable = argument.variable;
  if (argument.isWriteOnly && !variable->isInitialized())
    return {variable->spec.dtype, {0}};
  const Tensor &tensor = variable ? variable->read() : inputs[argument.input];
  return {tensor.dtype(), tensor.shape()};
}

OwningOpRef<func::FuncOp> Program::lower(ArrayRef<ArgumentSpec> specs) const {
  OwningOpRef<func::FuncOp> lowered = lowerToStableHLO(function, specs);
  prune(*lowered);
  return lowered;
}

} // namespace statelift
