// The functions for plain numbers word each error.

#include "Lowering/Builder/PartialSizes.h"

#include "Base/PartialShape.h"

namespace statelift::lowering {

PartialSizes toPartialSizes(const Sizes &sizes, size_t rank) {
  if (rank == 1 && llvm::all_of(sizes, [](Size size) { return size >= -1; }))
    return sizes;
  return toPartialShape(sizes.pin(), rank);
}

bool isComplete(const PartialSizes &shape) {
  return shape && !llvm::is_contained(*shape, -1);
}

bool areCompatible(const PartialSizes &a, const PartialSizes &b) {
  return !a || !b || llvm::equal(*a, *b, [](Size size, Size other) {
    return size == -1 || other == -1 || size == other;
  });
}

PartialSizes merge(const PartialSizes &a, const PartialSizes &b) {
  if (!a || !b)
    return a ? a : b;
  if (!areCompatible(a, b))
    return statelift::merge(a->pin(), b->pin());
  Sizes merged = *a;
  for (auto [size, other] : llvm::zip(merged, *b))
    size = size == -1 ? other : size;
  return merged;
}

Sizes rowSizesOf(const Sizes &shape) {
  return shape.empty() ? Sizes(*rowShapeOf(Shape())) : shape.dropFront();
}

} // namespace statelift::lowering
