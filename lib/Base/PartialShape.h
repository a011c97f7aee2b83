// What a program says of a shape, such as that of a list's items.
#pragma once

#include "statelift/Tensor.h"

namespace statelift {

/// A shape in which an open size is -1. It is nothing if the rank is open.
using PartialShape = std::optional<Shape>;

/// Reads a tensor of `rank` that holds `sizes`, where the scalar -1 says
/// nothing. Throws Error if it is no shape.
PartialShape toPartialShape(const Shape &sizes, size_t rank);

bool isComplete(const PartialShape &shape);
bool areCompatible(const PartialShape &a, const PartialShape &b);
/// All that either says of a list's items. Throws Error if they disagree.
PartialShape merge(const PartialShape &a, const PartialShape &b);

/// The shape of one row of a list's item. Throws Error for a scalar.
PartialShape rowShapeOf(const PartialShape &item);

} // namespace statelift
