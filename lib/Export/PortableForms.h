// The rewrites of --statelift-make-portable. Each emits where the emitter
// stands, which is before the op that it is for.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::portable {

using lowering::Emitter;
using lowering::Expr;

// PortableIndexing.cpp. These change the op's operands, and not its result.

void clampIndices(Emitter &emit, hlo::GatherOp gather);
void keepInRange(Emitter &emit, hlo::ScatterOp scatter);
void separateUpdate(Emitter &emit, hlo::DynamicUpdateSliceOp write);

// PortableArithmetic.cpp.

/// What takes the place of the op's result, or null if the op is portable.
Expr spellOut(Emitter &emit, hlo::ElementwiseOp op);

} // namespace statelift::portable
