#pragma once

#include "IR/Mlir.h"

namespace statelift::tf {

/// The attribute by which a node names a gradient that replaces its op's own.
/// The import keeps it under the same name.
inline constexpr StringLiteral kCustomGradient = "_gradient_op_type";

} // namespace statelift::tf
