#pragma once

#include "Engine/Codegen/Lanes.h"
#include "Engine/Codegen/LoopOrder.h"

namespace statelift::engine {

/// Emits the loops of `kernel`, given the address of each of its buffers. With
/// `unroll` there are no loops, and so every address is a constant offset.
void emitKernel(LaneBuilder &builder, const Kernel &kernel,
                const LoopOrder &order, ValueRange buffers, bool unroll);

} // namespace statelift::engine
