// Emits checks that a value fits the dtype in which the caller holds it.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift {

/// Converts the integers `x` to `dtype`, with a check that fails with `message`
/// if they do not fit.
lowering::Expr convertExactly(const lowering::Expr &x, DType dtype,
                              StringRef message);

/// Emits a check that fails with `message` unless each part of `x` fits in 32
/// bits: exactly for an integer, and apart from rounding for a float.
void checkFits32Bits(const lowering::Expr &x, StringRef message);

} // namespace statelift
