#pragma once

#include "Driver/HostProgram.h"
#include "Driver/Program.h"
#include "Driver/Runner.h"

namespace statelift {

/// Runs a signature: as one cluster where it can be one, and else split between
/// clusters and the host. Every function throws Error, and calls must not
/// overlap.
class CompiledSignature {
public:
  /// Takes a module that has one public function.
  CompiledSignature(OwningOpRef<ModuleOp> imported, Environment &environment);

  /// Updates the model's state and sets the outputs, which are the caller's.
  /// The inputs must have the signature's dtypes.
  void call(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// The signature as one cluster, or null if it has an op that prevents that.
  const Program *whole() const { return program ? &*program : nullptr; }
  /// A copy of the signature with its calls inlined, and only what it needs.
  OwningOpRef<ModuleOp> normalized() const { return module.get().clone(); }

  Verdicts verdicts;

private:
  /// False, with nothing changed, if these inputs lead to no static shapes.
  bool callWhole(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                 Journal &journal);
  void callSplit(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                 Journal &journal);

  OwningOpRef<ModuleOp> module;
  Environment &environment;
  std::optional<Program> program;
  std::optional<Runner> runner;
  /// Kept from call to call, so that a steady one need not allocate them.
  Runner::Operands operands;
  Runner::Results results;
  std::unique_ptr<HostProgram> split;
};

} // namespace statelift
