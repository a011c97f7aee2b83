#pragma once

#include "Dialect/Device/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// Whether the op's replicas run side by side, as on a TPU, and so cannot just
/// run one after another. Its calls must have been inlined.
bool runsInLockstep(device::ReplicateOp replicate);

/// Replaces each tf_device.replicate and each collective by plain ops. The
/// function's calls must have been inlined. Fails with a diagnostic.
LogicalResult expandReplicas(func::FuncOp function);

} // namespace statelift
