#pragma once

#include "Driver/CompiledSignature.h"
#include "statelift/Specs.h"

namespace statelift {

/// What the first calls of a signature would find to be not static, as far as
/// shapes can be followed with no host op run. Open sizes are taken to be one.
Verdicts rehearse(const CompiledSignature &routine, ArrayRef<TensorSpec> inputs,
                  Variables &variables);

} // namespace statelift
