// Finds the part of a value that the rest of it only repeats.
#pragma once

#include "IR/Attributes.h"
#include "mlir/IR/Builders.h"

namespace statelift::engine {

/// Returns the value's shape, with a one for each dimension along which it is
/// known not to vary. It looks through broadcasts, and one elementwise op.
Sizes distinctSizes(Value value);

/// Emits the first `sizes` elements of `value` along each dimension.
Value emitCorner(OpBuilder &builder, Value value, const Sizes &sizes);

} // namespace statelift::engine
