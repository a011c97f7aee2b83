#include "Support/Specs.h"

#include "Support/Fail.h"

namespace statelift {

bool TensorSpec::admits(const Shape &actual) const {
  return !shape ||
         llvm::equal(*shape, actual, [](int64_t wanted, int64_t size) {
           return wanted == kOpenSize || wanted == size;
         });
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
