// One signature as StableHLO, for a bundle, a library or JAX. Every function
// throws Error.
#pragma once

#include "Driver/Module.h"
#include "Inspect/OpenInputs.h"
#include "statelift/Exports.h"

namespace statelift {

/// Refuses a signature that has host ops, and runs its initializers. This may
/// declare variables, so a snapshot for the export is taken afterwards.
/// `form` is what the refusal calls the export.
void prepareForExport(ModuleSignature &signature, const Variables &variables,
                      CancellationToken &cancellation,
                      StringRef form = "StableHLO");

/// A signature that has been lowered for the engine to compile ahead of time.
struct LoweredSignature {
  /// Its results are the new values of the written variables, and then the
  /// outputs.
  func::FuncOp function;
  ArrayRef<WholeProgram::Argument> arguments;
  /// An input with no shape here is not read.
  const OpenInputs &inputs;
  ArrayRef<TensorSpec> outputs;
};

/// Calls `compile` in the SizeSpace of the lowered signature. With no `samples`
/// for the open sizes it makes some up, and refuses to pin any of them.
void lowerForLibrary(ModuleSignature &signature, State &snapshot,
                     const BundleOptions &options,
                     const std::optional<Shape> &samples,
                     function_ref<void(const LoweredSignature &)> compile);

/// Does the work of Signature::toStableHLO or, with `jax`, of Signature::toJax.
PureFunction exportSignature(ModuleSignature &signature, State &snapshot,
                             const NamedShapes &shapes,
                             const NamedTensors &constants,
                             const JaxDTypes *jax = nullptr);

/// Does the work of Signature::toJax, if that is asked for the form that gives
/// the derivatives.
PureFunction exportDifferentiable(ModuleSignature &signature,
                                  const Variables &variables, State &snapshot,
                                  const NamedShapes &shapes,
                                  const NamedTensors &constants,
                                  const JaxDTypes &jax);

} // namespace statelift
