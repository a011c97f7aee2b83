// The rewrites of --statelift-make-portable. Each emits where the emitter
// stands, which is before the op that it is for.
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

// PortableBuffers.cpp. These move the emitter.

/// Copies each value whose buffer a partial write, in this call or a later one,
/// could change under another of its owners.
void separateBuffers(Emitter &emit, func::FuncOp function);
void useInBody(Emitter &emit, hlo::WhileOp loop);

// PortableArithmetic.cpp.

/// What takes the place of the op's result, or null if the op is portable.
Expr spellOut(Emitter &emit, hlo::ElementwiseOp op);

} // namespace statelift::portable
