// What a program says of a shape, such as that of a list's items.
#pragma once

#include "statelift/Tensor.h"

namespace statelift {

/// A shape in which an open size is -1. The optional is empty if the rank is
/// open.
using PartialShape = std::optional<Shape>;

/// Converts the `sizes` that a tensor of rank `rank` holds. The scalar -1
/// stands for an open rank. Throws Error if the tensor does not describe a
/// shape.
PartialShape toPartialShape(const Shape &sizes, size_t rank);

bool isComplete(const PartialShape &shape);
bool areCompatible(const PartialShape &a, const PartialShape &b);
/// Combines two partial shapes of a list's items. Throws Error if they
/// disagree.
PartialShape merge(const PartialShape &a, const PartialShape &b);

/// Returns the shape of one row of a list's item. Throws Error for a scalar.
PartialShape rowShapeOf(const PartialShape &item);

} // namespace statelift
