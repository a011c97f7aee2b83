#include "Driver/CompiledSignature.h"

#include "Base/Memory.h"
#include "Catalog/HostNeeds.h"
#include "Transforms/Passes.h"
#include "llvm/ADT/ScopeExit.h"

namespace statelift {

CompiledSignature::CompiledSignature(OwningOpRef<ModuleOp> imported,
                                     Environment &environment)
    : module(std::move(imported)), environment(environment) {
  runPipeline(*module, addNormalizePipeline);
  requireRunnable(*module);
  numberOps(*module);
  if (needsHost(entryOf(*module)))
    return;
  try {
    program.emplace(normalized(), environment.store.variables);
  } catch (const CannotLift &) {
    // The split leaves the accesses to that variable on the host.
    return;
  }
  runner.emplace(program->function, environment, /*endsCall=*/true);
}

void CompiledSignature::call(std::span<const Tensor> inputs,
                             std::span<Tensor> outputs) {
  Journal journal;
  try {
    if (!program || !callWhole(inputs, outputs, journal))
      callSplit(inputs, outputs, journal);
  } catch (const Cancelled &) {
    journal.rollBack();
    throw;
  } catch (const std::exception &error) {
    // First, since even the message may find no memory.
    journal.rollBack();
    throw toError(error);
  }
  journal.commit();
}

bool CompiledSignature::callWhole(std::span<const Tensor> inputs,
                                  std::span<Tensor> outputs, Journal &journal) {
  readAll(program->touched, environment.threads);
  operands.clear();
  for (auto [index, argument] : llvm::enumerate(program->arguments))
    operands.push_back(argument.variable
                           ? runner->pass(*argument.variable, index)
                           : Runner::Operand{&inputs[argument.input]});
  Clock::time_point start =
      environment.trace ? Clock::now() : Clock::time_point();
  auto release = llvm::scope_exit([&] { results.clear(); });
  if (Runner::Problem problem =
          runner->run(operands, results, journal, environment.threads)) {
    if (verdicts.count() == 0)
      verdicts.learn(*problem, 0);
    return false;
  }
  if (environment.trace)
    environment.trace->add("cluster", "", std::nullopt, start, Clock::now());
  for (auto [output, result] : llvm::zip(outputs, program->outputs))
    output = results[result];
  return true;
}

void CompiledSignature::callSplit(std::span<const Tensor> inputs,
                                  std::span<Tensor> outputs, Journal &journal) {
  // A cluster that was split as it ran had its variables as values. A new split
  // updates them in place.
  if (!split || split->numVerdicts != verdicts.count())
    split = std::make_unique<HostProgram>(normalized(), environment, verdicts);
  journal.spansSteps = true;
  llvm::move(split->call(inputs, journal, environment.threads),
             outputs.begin());
}

} // namespace statelift
