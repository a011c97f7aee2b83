#pragma once

#include "Driver/Runner.h"
#include "Driver/Splitter.h"
#include "Driver/WholeProgram.h"

namespace statelift {

/// A signature's IR and code, which hold no state. It runs as one cluster where
/// it can, and is otherwise split between clusters and the host. Threads may
/// call it at once. Every function throws Error.
class CompiledSignature {
public:
  /// Returns a module that has one public function.
  using Import = function_ref<OwningOpRef<ModuleOp>(MLIRContext &)>;

  CompiledSignature(Import import, Environment &environment);

  /// Updates the state and sets the outputs, which are then the caller's. The
  /// inputs must have the signature's dtypes.
  void call(State &state, std::span<const Tensor> inputs,
            std::span<Tensor> outputs, CancellationToken &cancellation);

  /// Returns the signature as one cluster, or null if an op prevents that.
  const WholeProgram *whole() const { return program ? &*program : nullptr; }

  /// Returns the lock that must be held to use the IR of `whole`, or to call
  /// the next three functions.
  std::unique_lock<std::mutex> lockContext() {
    return std::unique_lock(compiler.mutex);
  }
  /// Returns `whole`, or else the signature as one cluster in which sizes that
  /// depend on data are padded to their bounds, or else null.
  const WholeProgram *exportable();
  /// Returns a copy with its calls inlined, and only the ops that it needs.
  OwningOpRef<ModuleOp> normalized() const { return module.get().clone(); }
  const Verdicts &verdicts() const { return splitter.verdicts(); }

private:
  /// Makes `whole` of a normalized module, if that can be one cluster.
  void tryWhole(std::optional<WholeProgram> &whole,
                OwningOpRef<ModuleOp> source);
  Problem runWhole(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                   Call &call);

  Compiler compiler;
  OwningOpRef<ModuleOp> module;
  Splitter splitter;
  Footprint footprint;
  std::optional<WholeProgram> program, padded;
  std::optional<Runner> runner;
  /// Whether two outputs of the whole program are one result.
  bool repeatsResult = false;
};

} // namespace statelift
