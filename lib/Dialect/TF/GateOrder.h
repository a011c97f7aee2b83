#pragma once

#include "IR/Mlir.h"

namespace statelift::tf {

/// Marks a CudnnRNN whose parameters have two gates the other way round from
/// cuDNN's: a GRU's first two, or an LSTM's last two.
inline constexpr StringLiteral kSwappedGates = "_swapped_gates";

} // namespace statelift::tf
