#include "Runtime/Routine.h"

#include "Transforms/Passes.h"

namespace statelift {

Routine::Routine(Importer importer, Session &session)
    : import(std::move(importer)), session(session) {
  OwningOpRef<ModuleOp> module = normalized();
  requireRunnable(*module);
  if (needsHost(entryOf(*module)))
    return;
  try {
    program.emplace(std::move(module), session.store.variables);
  } catch (const Error &) {
    // A variable cannot be lifted out of all of it, which the split allows for.
    return;
  }
  runner.emplace(program->function, session);
}

OwningOpRef<ModuleOp> Routine::normalized() const {
  OwningOpRef<ModuleOp> module = import();
  runPipeline(*module, addNormalizePipeline);
  return module;
}

std::vector<Tensor> Routine::call(std::span<const Tensor> inputs) {
  if (program)
    if (std::optional<std::vector<Tensor>> outputs = callWhole(inputs))
      return std::move(*outputs);
  return callSplit(inputs);
}

std::optional<std::vector<Tensor>>
Routine::callWhole(std::span<const Tensor> inputs) {
  for (Variable *variable : program->touched)
    variable->read();
  Runner::Operands operands;
  for (auto [index, argument] : llvm::enumerate(program->arguments))
    operands.push_back(argument.variable
                           ? runner->pass(*argument.variable, index)
                           : Runner::Operand{&inputs[argument.input]});
  std::shared_ptr<Runner::Code> code = runner->find(operands);
  try {
    if (!code && verdicts.count() == 0)
      code = runner->compile(operands);
  } catch (const lowering::NotStatic &problem) {
    verdicts.learn(problem, 0);
  }
  if (!code)
    return std::nullopt;

  Clock::time_point start = session.trace ? Clock::now() : Clock::time_point();
  Journal journal(/*spansSteps=*/false);
  SmallVector<Tensor, 4> results;
  try {
    results = runner->run(*code, operands, journal, session.threads);
  } catch (const Error &error) {
    journal.rollBackAndFail(error);
  }
  if (session.trace)
    session.trace->add("cluster", "", std::nullopt, start, Clock::now());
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
    split = std::make_unique<HostProgram>(normalized(), session, verdicts);
  Journal journal(/*spansSteps=*/true);
  try {
    return split->call(inputs, journal, session.threads);
  } catch (const std::exception &error) {
    journal.rollBackAndFail(error);
  }
}

} // namespace statelift
