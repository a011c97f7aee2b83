// The rewrites of --statelift-make-portable. The emitter's insertion point must
// be just before the op that is rewritten.
#pragma once

#include "Lowering/Builder/Builder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::portable {

using lowering::Emitter;
using lowering::Expr;

// PortableIndexing.cpp. These change the op's operands, and not its result.

void clampIndices(Emitter &emit, hlo::GatherOp gather);
void keepInRange(Emitter &emit, hlo::ScatterOp scatter);
void separateUpdate(Emitter &emit, hlo::DynamicUpdateSliceOp write);

// PortableBuffers.cpp. These move the emitter's insertion point.

/// Copies each value whose buffer is shared with the target of a partial write,
/// in this call or a later one.
void separateBuffers(Emitter &emit, func::FuncOp function);
void useKeys(Emitter &emit, hlo::SortOp sort);
void useInBody(Emitter &emit, hlo::WhileOp loop);

// PortableSizes.cpp.

/// Rewrites the ops with open sizes whose dynamic forms not every compiler has.
/// This moves the emitter's insertion point.
void avoidDynamicOps(Emitter &emit, func::FuncOp function);

// PortableArithmetic.cpp.

/// Returns the portable replacement of the op's result. Returns null if the op
/// can stay, perhaps with changed operands.
Expr spellOut(Emitter &emit, hlo::ElementwiseOp op);

} // namespace statelift::portable
