// Flags that branches and loops carry, and that need no check all the same.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Whether a boolean scalar is true on every path to the emitter's place.
bool isCertain(const Expr &flag);

} // namespace statelift::lowering
