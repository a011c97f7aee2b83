#pragma once

#include "Driver/CompiledSignature.h"
#include "statelift/Specs.h"

namespace statelift {

/// Returns the verdicts that the first calls of a signature would reach, as far
/// as shapes can be followed with no host op run. Open sizes are taken to be
/// one. The signature's context must be locked.
Verdicts dryRun(const CompiledSignature &signature, ArrayRef<TensorSpec> inputs,
                const Variables &variables);

} // namespace statelift
