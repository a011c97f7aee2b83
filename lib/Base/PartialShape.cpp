#include "Base/PartialShape.h"

#include "Text/Llvm.h"

namespace statelift {

PartialShape toPartialShape(const Shape &sizes, size_t rank) {
  if (rank == 0 && sizes == Shape{-1})
    return std::nullopt;
  require(rank == 1 &&
              llvm::all_of(sizes, [](int64_t size) { return size >= -1; }),
          sizes, " is no shape; give a vector of sizes, or -1 for any shape");
  return sizes;
}

bool isComplete(const PartialShape &shape) {
  return shape && !llvm::is_contained(*shape, -1);
}

bool areCompatible(const PartialShape &a, const PartialShape &b) {
  return !a || !b || llvm::equal(*a, *b, [](int64_t size, int64_t other) {
    return size == other || size == -1 || other == -1;
  });
}

PartialShape merge(const PartialShape &a, const PartialShape &b) {
  if (!a || !b)
    return a ? a : b;
  require(areCompatible(a, b), "the list's items cannot have both the shape ",
          *a, " and the shape ", *b);
  Shape merged = *a;
  for (auto [size, other] : llvm::zip(merged, *b))
    size = std::max(size, other);
  return merged;
}

PartialShape rowShapeOf(const PartialShape &item) {
  if (!item)
    return std::nullopt;
  require(!item->empty(), "a scalar has no rows; give it a dimension");
  return Shape(item->begin() + 1, item->end());
}

} // namespace statelift
