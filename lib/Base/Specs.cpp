#include "statelift/Specs.h"

#include "Base/Fail.h"

#include <algorithm>

namespace statelift {

bool TensorSpec::admits(const Shape &actual) const {
  return !shape ||
         std::ranges::equal(*shape, actual, [](int64_t wanted, int64_t size) {
           return wanted == kOpenSize || wanted == size;
         });
}

void TensorSpec::requireShape(const Shape &actual,
                              std::string_view what) const {
  if (!admits(actual))
    fail(what, " must be ", toString(*this), ", but it has the shape ", actual);
}

Tensor TensorSpec::fit(const Tensor &value, std::string_view what) const {
  requireShape(value.shape(), what);
  try {
    return convertFaithfully(value, dtype);
  } catch (const Error &error) {
    failWithin(error, what, " must be ", toString(*this), ", but ");
  }
}

std::string toString(const TensorSpec &spec) {
  if (!spec.shape)
    return text(spec.dtype, "[...]");
  std::string sizes;
  for (int64_t size : *spec.shape)
    sizes +=
        text(sizes.empty() ? "" : ", ", size == kOpenSize ? "?" : text(size));
  return text(spec.dtype, "[", sizes, "]");
}

} // namespace statelift
