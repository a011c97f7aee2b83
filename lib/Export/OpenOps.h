// What the rewrites of ops with open sizes share.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift {

inline bool isOpen(Value value) { return !sizesOf(value).isFixed(); }

/// Returns, as an int64, where a window of `size` starts along an axis of `x`.
lowering::Expr clampedStart(const lowering::Expr &x, int64_t axis, Value start,
                            Size size);

/// Moves a convolution's padding, and the dilation of its input, to a pad op.
void padBeforehand(lowering::Emitter &emit, hlo::ConvolutionOp convolution);

} // namespace statelift
