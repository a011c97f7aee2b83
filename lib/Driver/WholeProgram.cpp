#include "Driver/WholeProgram.h"

#include "Base/Fail.h"
#include "IR/Diagnostics.h"
#include "Transforms/Passes.h"

namespace statelift {

WholeProgram::WholeProgram(OwningOpRef<ModuleOp> source,
                           const Variables &variables)
    : module(std::move(source)) {
  func::FuncOp main = entryOf(*module);
  runPipeline(*module, addBridgePipeline);
  bind(main, variables);
}

void WholeProgram::bind(func::FuncOp main, const Variables &variables) {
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
      fail(ErrorKind::Unsupported, describe(op.getLoc()),
           ": the bridge has left ", op.getName(),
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
