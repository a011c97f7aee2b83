#include "Runtime/Routine.h"

#include "Transforms/Passes.h"

namespace statelift {

Routine::Routine(Importer importer, Environment &environment)
    : import(std::move(importer)), environment(environment) {
  OwningOpRef<ModuleOp> module = normalized();
  requireRunnable(*module);
  if (needsHost(entryOf(*module)))
    return;
  try {
    program.emplace(std::move(module), environment.store.variables);
  } catch (const Error &) {
    // A variable cannot be lifted out of all of it, which the split allows for.
    return;
  }
  runner.emplace(program->function, environment);
}

OwningOpRef<ModuleOp> Routine::normalized() const {
  OwningOpRef<ModuleOp> module = import();
  runPipeline(*module, addNormalizePipeline);
  return module;
}

std::vector<Tensor> Routine::call(std::span<const Tensor> inputs) {
  Journal journal(/*spansSteps=*/false);
  try {
    if (program)
      return callWhole(inputs, journal);
  } catch (const lowering::NotStatic &problem) {
    if (verdicts.count() == 0)
      verdicts.learn(problem, 0);
  } catch (const Error &error) {
    journal.rollBackAndFail(error);
  }
  return callSplit(inputs);
}

std::vector<Tensor> Routine::callWhole(std::span<const Tensor> inputs,
                                       Journal &journal) {
  for (Variable *variable : program->touched)
    variable->read();
  operands.clear();
  for (auto [index, argument] : llvm::enumerate(program->arguments))
    operands.push_back(argument.variable
                           ? runner->pass(*argument.variable, index)
                           : Runner::Operand{&inputs[argument.input]});
  Clock::time_point start =
      environment.trace ? Clock::now() : Clock::time_point();
  SmallVector<Tensor, 4> results =
      runner->run(operands, journal, environment.threads);
  if (environment.trace)
    environment.trace->add("cluster", "", std::nullopt, start, Clock::now());
  std::vector<Tensor> outputs;
  outputs.reserve(program->outputs.size());
  for (unsigned result : program->outputs)
    outputs.push_back(results[result]);
  return outputs;
}

std::vector<Tensor> Routine::callSplit(std::span<const Tensor> inputs) {
  // A cluster that was split as it ran had its variables as values. A new split
  // updates them in place.
  if (!split || split->numVerdicts != verdicts.count())
    split = std::make_unique<HostProgram>(normalized(), environment, verdicts);
  Journal journal(/*spansSteps=*/true);
  try {
    return split->call(inputs, journal, environment.threads);
  } catch (const std::exception &error) {
    journal.rollBackAndFail(error);
  }
}

} // namespace statelift
