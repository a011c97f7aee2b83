#include "Driver/SplitProgram.h"

#include "Base/ProcessForks.h"
#include "Catalog/Coverage.h"
#include "Driver/GraphBuilder.h"
#include "Transforms/Passes.h"

namespace statelift {

void requireRunnable(ModuleOp module) {
  std::string missing = reportMissingRules(module, executor::runsOnHost);
  require(missing.empty(), ErrorKind::Unsupported, missing);
}

SplitProgram::SplitProgram(OwningOpRef<ModuleOp> module, Compiler &compiler,
                           Verdicts &verdicts)
    : options(compiler.environment.options), verdicts(verdicts),
      numVerdicts(verdicts.count()) {
  ForkBarrier barrier;
  verdicts.mark(*module);
  runPipeline(*module, [&](OpPassManager &passes) {
    addHostPipeline(passes, compiler.environment.chains);
  });
  graph = executor::buildGraph(entryOf(*module), compiler, verdicts);
}

std::vector<Tensor> SplitProgram::run(std::span<const Tensor> inputs,
                                      Call &call, int threads) const {
  call.markStarted();
  std::vector<Tensor> outputs;
  outputs.reserve(graph.numResults);
  Data results = executor::run(graph, Data(inputs.begin(), inputs.end()), call,
                               options, threads);
  for (auto [index, result] : llvm::enumerate(results)) {
    auto *tensor = std::get_if<Tensor>(&result);
    require(tensor, ErrorKind::Unsupported,
            "a handle, a list or an optional cannot be an output; "
            "read it or stack it first");
    // Any other may be an input, a constant or the value of a variable.
    outputs.push_back(graph.isFreshResult[index] ? std::move(*tensor)
                                                 : tensor->clone());
  }
  return outputs;
}

} // namespace statelift
