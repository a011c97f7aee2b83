#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

namespace statelift {

/// Marks a CudnnRNN of any version with kSwappedGates, if Keras packed its
/// parameters for another library than cuDNN. It ignores any other op.
void markKerasGateOrder(Operation *op);

} // namespace statelift
