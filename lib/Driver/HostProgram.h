#pragma once

#include "Driver/Environment.h"
#include "Driver/Verdicts.h"
#include "Host/Graph.h"

namespace statelift {

/// Throws Error, which lists them, if a module has ops that neither the engine
/// nor the host can run.
void requireRunnable(ModuleOp module);

/// A function that is split between clusters and the host, ready to run.
class HostProgram {
public:
  /// Takes a normalized module. No other thread may use its context meanwhile.
  /// Throws Error.
  HostProgram(OwningOpRef<ModuleOp> module, Environment &environment,
              Verdicts &verdicts);

  /// Gives results that nothing else refers to. Throws Error, and leaves it to
  /// the caller to roll the journal back.
  std::vector<Tensor> call(std::span<const Tensor> inputs, Journal &journal,
                           int threads) const;

  /// The count of the verdicts that it was split by.
  const int64_t numVerdicts;

private:
  Environment &environment;
  executor::Graph graph;
};

} // namespace statelift
