// What a program says of the shape of a list's items, where that may follow
// from open sizes. These functions do what those of Base/PartialShape.h do.
#pragma once

#include "Sizes/Size.h"

namespace statelift::lowering {

/// An unknown size is -1. The optional is empty if the rank is unknown.
using PartialSizes = std::optional<Sizes>;

PartialSizes toPartialSizes(const Sizes &sizes, size_t rank);
bool isComplete(const PartialSizes &shape);
bool areCompatible(const PartialSizes &a, const PartialSizes &b);
PartialSizes merge(const PartialSizes &a, const PartialSizes &b);
/// Returns the shape of one row. Throws Error for a scalar.
Sizes rowSizesOf(const Sizes &shape);

} // namespace statelift::lowering
