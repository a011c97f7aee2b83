// Resolves the handles that TPU programs pass around.
#pragma once

#include "Dialect/Device/Ops.h"

namespace statelift {

/// Whether `op` is a TPUPartitionedInput that joins handles.
bool joinsHandles(Operation *op);
/// Replaces such an op by the one variable that all its cores hold. Fails, with
/// a diagnostic, if they hold several.
LogicalResult forwardJoinedHandle(Operation *op);

/// Leaves the body with one handle for each variable, and with no use of an
/// argument that is the same on all replicas. Fails, with a diagnostic, where
/// it cannot tell which variable an op uses.
LogicalResult unifyHandles(device::ReplicateOp replicate);

} // namespace statelift
