// Folding the floats through which some models compute a size. Each is a Size
// that holds the bits of a double.
#pragma once

#include "Dialect/StableHLO/Ops.h"

namespace statelift {

/// Whether the thread's SizeSpace takes formulas of the value's dtype.
bool holdsFloatSizes(Value value);

/// Returns the elements of such a value, if it is a constant.
std::optional<Sizes> floatSizesIn(Value value);

/// Returns one element of an op that takes or gives floats, or none if that is
/// no formula. A comparison records a guard.
std::optional<Size> applyToFloats(hlo::ElementwiseOp op, ArrayRef<Size> x);

} // namespace statelift
