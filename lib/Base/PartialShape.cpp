#include "Base/PartialShape.h"

#include "Base/Fail.h"

#include <algorithm>

namespace statelift {

PartialShape toPartialShape(const Shape &sizes, size_t rank) {
  if (rank == 0 && sizes == Shape{-1})
    return std::nullopt;
  require(rank == 1 && std::ranges::all_of(
                           sizes, [](int64_t size) { return size >= -1; }),
          sizes, " is no shape; give a vector of sizes, or -1 for any shape");
  return sizes;
}

bool isComplete(const PartialShape &shape) {
  return shape && std::ranges::count(*shape, -1) == 0;
}

bool areCompatible(const PartialShape &a, const PartialShape &b) {
  return !a || !b ||
         std::ranges::equal(*a, *b, [](int64_t size, int64_t other) {
           return size == other || size == -1 || other == -1;
         });
}

PartialShape merge(const PartialShape &a, const PartialShape &b) {
  if (!a || !b)
    return a ? a : b;
  require(areCompatible(a, b), "the list's items cannot have both the shape ",
          *a, " and the shape ", *b);
  Shape merged = *a;
  for (size_t d = 0; d < merged.size(); ++d)
    merged[d] = std::max(merged[d], (*b)[d]);
  return merged;
}

PartialShape rowShapeOf(const PartialShape &item) {
  if (!item)
    return std::nullopt;
  require(!item->empty(), "a scalar has no rows; give it a dimension");
  return Shape(item->begin() + 1, item->end());
}

} // namespace statelift
