#include "Driver/Program.h"

#include "Base/Fail.h"
#include "Base/ProcessForks.h"
#include "IR/Diagnostics.h"
#include "Transforms/Lifting/Refusals.h"
#include "Transforms/Passes.h"

namespace statelift {

void runPipeline(ModuleOp module, function_ref<void(OpPassManager &)> build) {
  ForkBarrier barrier;
  PassManager passes(module.getContext());
  build(passes);
  DiagnosticCapture capture(module.getContext());
  int numErrors = 0;
  int numRefusals = 0;
  ScopedDiagnosticHandler count(module.getContext(), [&](Diagnostic &error) {
    numErrors += error.getSeverity() == DiagnosticSeverity::Error;
    numRefusals += isRefusalToLift(error);
    // Leaves it to the capture.
    return failure();
  });
  try {
    capture.check(passes.run(module), ErrorKind::Unsupported);
  } catch (const Error &error) {
    if (numRefusals > 0 && numRefusals == numErrors)
      throw CannotLift(error.what());
    throw;
  }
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
    else if (isa<tf::ReadVariableOp, tf::AssignVariableOp>(op))
      throw CannotLift(text(describe(op.getLoc()), ": ", op.getName(),
                            " cannot be merged into one compiled program"));
    else if (!isa<tf::VarHandleOp>(op))
      fail(describe(op.getLoc()), ": the bridge has left ", op.getName(),
           " outside the compiled program; this is a bug in statelift");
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
