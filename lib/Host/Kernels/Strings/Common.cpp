#include "Host/Kernels/Strings/Common.h"

#include "mlir/Dialect/Traits.h"
#include "statelift/TensorIO.h"

namespace statelift::host {

Shape offsetsOf(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  Shape offsets(numElements(shape));
  for (auto [index, offset] : llvm::enumerate(offsets)) {
    int64_t rest = index;
    for (size_t d = shape.size(); d-- > 0; rest /= shape[d])
      offset += rest % shape[d] * strides[d];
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
