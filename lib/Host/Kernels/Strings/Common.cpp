#include "Host/Kernels/Strings/Common.h"

#include "mlir/Dialect/Traits.h"
#include "statelift/TensorIO.h"

namespace statelift::host {

Shape offsetsOf(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  Shape offsets(numElements(shape));
  // Each axis repeats the offsets of the axes within it.
  int64_t filled = offsets.empty() ? 0 : 1;
  for (auto [size, stride] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(strides))) {
    for (int64_t i = 1; i < size && filled > 0; ++i)
      for (int64_t inner = 0; inner < filled; ++inner)
        offsets[i * filled + inner] = i * stride + offsets[inner];
    filled *= size;
  }
  return offsets;
}

std::optional<Shape> broadcastShape(const Shape &a, const Shape &b) {
  SmallVector<int64_t> shape;
  if (!OpTrait::util::getBroadcastedShape(a, b, shape))
    return std::nullopt;
  return Shape(shape.begin(), shape.end());
}

Shape broadcastOffsets(const Shape &from, const Shape &to) {
  Shape strides = rowMajorStrides(from);
  for (auto [size, stride] : llvm::zip(from, strides))
    if (size == 1)
      stride = 0;
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return offsetsOf(to, strides);
}

std::string excerpt(StringRef string) {
  constexpr size_t kMaxShown = 60;
  return formatTensor(stringTensor({}, {string.take_front(kMaxShown).str()})) +
         (string.size() > kMaxShown ? "..." : "");
}

} // namespace statelift::host
