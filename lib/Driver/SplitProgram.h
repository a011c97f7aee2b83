#pragma once

#include "Driver/Compiler.h"
#include "Driver/Verdicts.h"

namespace statelift {

/// Throws Error, which lists them, if a module has ops that neither the engine
/// nor the host can run.
void requireRunnable(ModuleOp module);

/// A function that is split between clusters and the host, ready to run.
class SplitProgram {
public:
  /// Takes a normalized module. The compiler's mutex must be held. Throws
  /// Error.
  SplitProgram(OwningOpRef<ModuleOp> module, Compiler &compiler,
               Verdicts &verdicts);

  /// Returns results that nothing else refers to. Throws Error or Restart.
  std::vector<Tensor> run(std::span<const Tensor> inputs, Call &call,
                          int threads) const;

  /// Whether verdicts have been added since it was split.
  bool isOutdated() const { return numVerdicts != verdicts.count(); }

private:
  const executor::Options &options;
  const Verdicts &verdicts;
  int64_t numVerdicts;
  executor::Graph graph;
};

} // namespace statelift
