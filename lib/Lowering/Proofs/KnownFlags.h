// Proves that a flag which branches and loops carry is true, so that it needs
// no check at run time.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Whether a boolean scalar is true on every path to the emitter's insertion
/// point.
bool isKnownTrue(const Expr &flag);

} // namespace statelift::lowering
