// Floating-point arithmetic on sizes, as in a resize that keeps the aspect
// ratio. A float is held in an int64, as the bits of a double.
#pragma once

#include <cstdint>
#include <optional>

namespace statelift {

enum class FloatStep : uint8_t {
  // clang-format off
  FromInteger, ToInteger, RoundToFloat32, Floor, Ceil, RoundToEven, Sqrt,
  Add, Subtract, Multiply, Divide, Min, Max,
  /// These two give 0 or 1.
  IsLess, IsEqual,
  // clang-format on
};

/// A step of one operand ignores `rhs`. Returns no value for what needs more
/// care than sizes do: NaN, a denormal number, or an inexact conversion to or
/// from an integer of great magnitude.
std::optional<int64_t> applyFloatStep(FloatStep step, int64_t lhs, int64_t rhs);

} // namespace statelift
