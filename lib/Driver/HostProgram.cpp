#include "Driver/HostProgram.h"

#include "Base/ProcessForks.h"
#include "Catalog/Coverage.h"
#include "Driver/GraphBuilder.h"
#include "Driver/Program.h"
#include "Host/Executor.h"
#include "Lowering/Lowering.h"
#include "Transforms/Passes.h"

namespace statelift {

void requireRunnable(ModuleOp module) {
  std::string missing = reportMissingRules(module, executor::runsOnHost);
  require(missing.empty(), missing);
}

HostProgram::HostProgram(OwningOpRef<ModuleOp> module, Environment &environment,
                         Verdicts &verdicts)
    : numVerdicts(verdicts.count()), environment(environment) {
  ForkBarrier barrier;
  verdicts.mark(*module);
  runPipeline(*module, [&](OpPassManager &passes) {
    addHostPipeline(passes, environment.chains);
  });
  graph = executor::buildGraph(entryOf(*module), environment, verdicts);
}

std::vector<Tensor> HostProgram::call(std::span<const Tensor> inputs,
                                      Journal &journal, int threads) const {
  std::vector<Tensor> outputs;
  for (const Datum &result :
       executor::run(graph, Data(inputs.begin(), inputs.end()), environment,
                     journal, threads)) {
    const auto *tensor = std::get_if<Tensor>(&result);
    require(tensor, "a handle, a list or an optional cannot be an output; "
                    "read it or stack it first");
    // It may be an input, a constant or the value of a variable.
    outputs.push_back(tensor->clone());
  }
  return outputs;
}

} // namespace statelift
