// Checks that a value survives the dtype in which a caller holds it.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift {

/// The integers `x` in another dtype. A check fails with `message` if that
/// cannot hold them.
lowering::Expr convertExactly(const lowering::Expr &x, DType dtype,
                              StringRef message);

/// Has a check fail with `message` unless 32 bits hold each part of `x`: an
/// integer exactly, and a float but for its rounding.
void checkFits32Bits(const lowering::Expr &x, StringRef message);

} // namespace statelift
