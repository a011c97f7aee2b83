// What the analyses know about TensorFlow's ops for devices, collectives and
// datasets. statelift has neither a rule nor a kernel for these, so a model
// that uses one is refused. statelift-opt still transforms programs that hold
// them, as tf-opt does, and this file is their one description.
#pragma once

#include "Analysis/OpEffects.h"

namespace statelift {

/// Returns the effects of `op` if it is such an op with known effects.
std::optional<OpEffects> effectsOfForeignOp(Operation *op);

/// Whether even an op of unknown effects cannot touch `state`, which is the
/// `state` of some OpEffects.
bool isIsolatedState(Attribute state);

/// Whether each run of the op creates a new resource.
bool foreignOpCreatesResource(StringRef name);

/// Whether the op's resource may be that of any other op of the same name.
bool foreignOpSharesResource(StringRef name);

} // namespace statelift
