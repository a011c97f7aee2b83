#include "Driver/CompiledSignature.h"

#include "Base/Recycled.h"
#include "Catalog/HostNeeds.h"
#include "Driver/Footprint.h"
#include "Transforms/Passes.h"

namespace statelift {
namespace {

OwningOpRef<ModuleOp> normalize(OwningOpRef<ModuleOp> module) {
  runPipeline(*module, addNormalizePipeline);
  requireRunnable(*module);
  return module;
}

/// The lists that one whole call passes to its runner.
struct WholeCall {
  void clear() {
    operands.clear();
    results.clear();
  }

  std::vector<Operand> operands;
  Runner::Results results;
};

} // namespace

CompiledSignature::CompiledSignature(Import import, Environment &environment)
    : compiler{environment}, module(normalize(import(*compiler.context))),
      splitter(*module, compiler),
      footprint(footprintOf(*module, environment.schema.variables)) {
  if (!needsHost(entryOf(*module)))
    tryWhole(program, normalized());
  if (!program)
    return;
  repeatsResult =
      DenseSet<unsigned>(llvm::from_range, program->outputs).size() <
      program->outputs.size();
  // A repeated result is copied after the code has run. That takes memory, so
  // the call could still fail.
  runner.emplace(program->function, compiler, /*endsCall=*/!repeatsResult);
}

void CompiledSignature::tryWhole(std::optional<WholeProgram> &whole,
                                 OwningOpRef<ModuleOp> source) {
  try {
    whole.emplace(std::move(source), compiler.environment.schema.variables);
  } catch (const CannotLift &) {
    // The split leaves the accesses to that variable on the host.
    return;
  }
}

const WholeProgram *CompiledSignature::exportable() {
  if (program)
    return &*program;
  if (!padded) {
    OwningOpRef<ModuleOp> source = normalized();
    runPipeline(*source, addBoundingPipeline);
    if (!needsHost(entryOf(*source)))
      tryWhole(padded, std::move(source));
  }
  return padded ? &*padded : nullptr;
}

void CompiledSignature::call(State &state, std::span<const Tensor> inputs,
                             std::span<Tensor> outputs,
                             CancellationToken &cancellation) {
  Environment &environment = compiler.environment;
  Call call(state, footprint, environment.memory, cancellation);
  auto whole = [&] { return runWhole(inputs, outputs, call); };
  auto split = [&](const SplitProgram &split) {
    llvm::move(split.run(inputs, call, environment.options.threads),
               outputs.begin());
  };
  call.run([&] {
    splitter.run(call, program ? function_ref<Problem()>(whole) : nullptr,
                 split);
  });
}

Problem CompiledSignature::runWhole(std::span<const Tensor> inputs,
                                    std::span<Tensor> outputs, Call &call) {
  const executor::Options &options = compiler.environment.options;
  call.state.load(program->touched, options.threads);
  Recycled<WholeCall> lists;
  for (auto [index, argument] : llvm::enumerate(program->arguments))
    lists->operands.push_back(
        argument.variable ? runner->pass(*argument.variable, index, call)
                          : Operand{&inputs[argument.input]});
  Clock::time_point start = options.trace ? Clock::now() : Clock::time_point();
  if (Problem problem =
          runner->run(lists->operands, lists->results, call, options.threads))
    return problem;
  if (options.trace)
    options.trace->add("cluster", "", std::nullopt, start, Clock::now());
  for (auto [output, index] : llvm::zip(outputs, program->outputs))
    output = repeatsResult ? lists->results[index]
                           : std::move(lists->results[index]);
  return nullptr;
}

} // namespace statelift
