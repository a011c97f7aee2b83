#include "Runtime/Program.h"

#include "Support/Diagnostics.h"
#include "Support/Fail.h"
#include "Transforms/Passes.h"

namespace statelift {

void runPipeline(ModuleOp module, function_ref<void(OpPassManager &)> build) {
  PassManager passes(module.getContext());
  build(passes);
  DiagnosticCapture capture(module.getContext());
  capture.check(passes.run(module));
}

func::FuncOp entryOf(ModuleOp module) {
  return *llvm::find_if(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp function) { return function.isPublic(); });
}

Program::Program(OwningOpRef<ModuleOp> source, Variables &variables)
    : module(std::move(source)) {
  func::FuncOp main = entryOf(*module);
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
  for (Value operand : execute.getArgs())
    if (auto input = dyn_cast<BlockArgument>(operand))
      arguments.push_back({.input = input.getArgNumber()});
    else
      arguments.push_back({.variable = variableOf(operand)});
  for (Value output : main.front().back().getOperands())
    outputs.push_back(cast<OpResult>(output).getResultNumber());
}

} // namespace statelift
