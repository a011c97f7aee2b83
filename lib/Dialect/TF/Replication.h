#pragma once

#include "IR/Mlir.h"

namespace statelift::tf {

/// The attribute that names the TPU cluster of a node. On a
/// tf_device.replicate, it says that the replicas are those of a TPU.
inline constexpr StringLiteral kClusterName = "_tpu_replicate";

} // namespace statelift::tf
