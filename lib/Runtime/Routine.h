#pragma once

#include "Runtime/Executor/HostProgram.h"
#include "Runtime/Program.h"
#include "Runtime/Runner.h"

namespace statelift {

/// Runs a signature: as one cluster where it can be one, and else split between
/// clusters and the host. Every function throws Error, and calls must not
/// overlap.
class Routine {
public:
  /// Gives a new copy of a module that has one public function.
  using Importer = std::function<OwningOpRef<ModuleOp>()>;

  Routine(Importer import, Environment &environment);

  /// Updates the model's state and gives the outputs, which are the caller's.
  /// The inputs must have the signature's dtypes.
  std::vector<Tensor> call(std::span<const Tensor> inputs);

  /// The signature as one cluster, or null if it has an op that prevents that.
  const Program *whole() const { return program ? &*program : nullptr; }
  /// A copy of the signature with its calls inlined, and only what it needs.
  OwningOpRef<ModuleOp> normalized() const;

  Verdicts verdicts;

private:
  std::vector<Tensor> callWhole(std::span<const Tensor> inputs,
                                Journal &journal);
  std::vector<Tensor> callSplit(std::span<const Tensor> inputs);

  Importer import;
  Environment &environment;
  std::optional<Program> program;
  std::optional<Runner> runner;
  Runner::Operands operands;
  std::unique_ptr<HostProgram> split;
};

} // namespace statelift
