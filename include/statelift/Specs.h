#pragma once

#include "statelift/Tensor.h"

namespace statelift {

/// A size that the model leaves open.
inline constexpr int64_t kOpenSize = -1;

/// What a signature says of one of its inputs or outputs.
struct TensorSpec {
  std::string name;
  DType dtype;
  /// Absent if even the rank is open.
  std::optional<Shape> shape;

  STATELIFT_API bool admits(const Shape &actual) const;
  /// Throws an Error that starts with `what`, unless the shape is admitted.
  STATELIFT_API void requireShape(const Shape &actual,
                                  std::string_view what) const;
  /// The same, and gives `value` in the dtype if that loses only precision.
  STATELIFT_API Tensor fit(const Tensor &value, std::string_view what) const;
};

/// As in "float32[?, 28]", or "float32[...]" for an open rank.
STATELIFT_API std::string toString(const TensorSpec &spec);

} // namespace statelift
