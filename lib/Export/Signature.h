// One signature as StableHLO, for a bundle or for JAX.
#pragma once

#include "Model/Implementation.h"

namespace statelift {

/// Signature::toStableHLO or, with `jax`, Signature::toJax, for a caller that
/// holds the model's mutex.
PureFunction exportSignature(Model::State &model, LoadedSignature &signature,
                             const NamedShapes &shapes,
                             const NamedTensors &constants,
                             const JaxDTypes *jax = nullptr);

} // namespace statelift
