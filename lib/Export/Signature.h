// One signature as StableHLO, for a bundle or for JAX. Every function throws
// Error.
#pragma once

#include "Driver/Module.h"
#include "statelift/Exports.h"

namespace statelift {

/// Refuses a signature that has host ops, and runs its initializers. This may
/// declare variables, so a snapshot for the export is taken afterwards.
void prepareForExport(ModuleSignature &signature, const Variables &variables,
                      CancellationToken &cancellation);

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
