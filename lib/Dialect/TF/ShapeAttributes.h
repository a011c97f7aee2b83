#pragma once

#include "Base/PartialShape.h"
#include "Dialect/TF/Types.h"

namespace statelift::tf {

/// Converts a shape attribute. A null attribute gives a shape of unknown rank.
inline PartialShape partialShapeOf(Attribute attribute) {
  auto shape = dyn_cast_or_null<ShapeAttr>(attribute);
  if (!shape || !shape.getRanked())
    return std::nullopt;
  Shape sizes = shape.getSizes();
  for (int64_t &size : sizes)
    size = std::max<int64_t>(size, -1);
  return sizes;
}

} // namespace statelift::tf
