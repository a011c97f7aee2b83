#include "SavedModel/Checkpoint/SavedPart.h"

#include <algorithm>

namespace statelift {
namespace {

void copyElements(const Tensor &source, int64_t from, const Tensor &target,
                  int64_t to, int64_t count) {
  size_t size = sizeOf(source.dtype());
  if (source.dtype() == DType::String)
    std::copy_n(&source.strings()[from], count, &target.strings()[to]);
  else
    std::copy_n(source.data() + from * size, count * size,
                target.data() + to * size);
}

} // namespace

void SavedPart::forEachRow(
    const Shape &whole,
    llvm::function_ref<void(int64_t, int64_t, int64_t)> visit) const {
  Shape strides = rowMajorStrides(whole);
  int64_t count = numElements(shape);
  int64_t length = shape.empty() ? 1 : shape.back();
  for (int64_t inPart = 0; inPart < count; inPart += length) {
    int64_t inWhole = 0;
    int64_t rest = inPart;
    for (size_t d = shape.size(); d-- > 0; rest /= shape[d])
      inWhole += (start[d] + rest % shape[d]) * strides[d];
    visit(inPart, inWhole, length);
  }
}

Tensor SavedPart::cutFrom(const Tensor &whole) const {
  Tensor part(whole.dtype(), shape);
  forEachRow(whole.shape(), [&](int64_t to, int64_t from, int64_t length) {
    copyElements(whole, from, part, to, length);
  });
  return part;
}

void SavedPart::pasteInto(const Tensor &whole, const Tensor &part) const {
  forEachRow(whole.shape(), [&](int64_t from, int64_t to, int64_t length) {
    copyElements(part, from, whole, to, length);
  });
}

} // namespace statelift
