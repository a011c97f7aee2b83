#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {

/// Transforms the last axis of a real signal, which has this `length`. The
/// spectrum is symmetric, so `length / 2 + 1` frequencies are returned.
Expr halfSpectrum(const Expr &signal, DType dtype, int64_t length);

} // namespace statelift::lowering
