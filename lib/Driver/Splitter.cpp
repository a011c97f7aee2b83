#include "Driver/Splitter.h"

#include "Transforms/Passes.h"

namespace statelift {

Splitter::Splitter(ModuleOp module, Compiler &compiler, Verdicts *outer)
    : module(module), compiler(compiler), firstOwnOp(numberOps(module)),
      learnt(outer ? outer : &own), numKnown(learnt->count()) {}

void Splitter::run(Call &call, function_ref<Problem()> whole,
                   function_ref<void(const SplitProgram &)> split) {
  Problem problem = whole ? whole() : nullptr;
  if (whole && !problem)
    return;
  // New verdicts mean that a cluster had to split itself as it ran, and so
  // copies its variables. Splitting this function again lets the new clusters
  // update them in place.
  if (const SplitProgram *program = latest; !program || program->isOutdated())
    call.compile([this, problem] { makeSplit(problem); });
  split(*latest);
}

void Splitter::makeSplit(const Problem &problem) {
  std::scoped_lock lock(compiler.mutex);
  if (!splits.empty() && !splits.back()->isOutdated())
    return;
  if (splits.empty() && problem)
    learn(*problem);
  OwningOpRef<ModuleOp> copy = module.clone();
  // Pruning turns a value that a loop carries unchanged back into a capture.
  prune(entryOf(*copy));
  splits.push_back(
      std::make_unique<SplitProgram>(std::move(copy), compiler, *learnt));
  latest = splits.back().get();
}

void Splitter::learn(const lowering::NotStatic &problem) {
  // Two kinds of verdict stay with this function. One on an op that may not
  // run would send a loop to the host for all shapes, because of one of them.
  // And the outer function has no use for one on an op that it lacks.
  bool concernsOuter =
      problem.reason != lowering::NotStatic::Reason::MayNotRun &&
      problem.op < firstOwnOp;
  if (!concernsOuter && learnt != &own)
    learnt = &(own = *learnt);
  learnt->learn(problem, numKnown);
}

} // namespace statelift
