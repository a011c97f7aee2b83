#pragma once

#include <cstddef>
#include <cstdint>

namespace statelift::exec {

/// How a contraction's right operand `w` becomes a factor. A narrow one stays
/// narrow in memory, and needs sums in float32.
enum class Widening : uint8_t {
  /// `w` has the type of the sums, or is float16 or bfloat16.
  Cast,
  /// `w * scale`, for int8. Each operand has an element for each channel.
  Scale,
  /// `(w + shift) * scale`, for int8 or uint8. The scale is the first operand.
  Shift,
  /// `(w + shift) * scale + offset`, likewise.
  Affine,
  /// `w` is bfloat16. If the processor multiplies those, it does, and the left
  /// operand is rounded for it.
  None,
};

inline constexpr size_t kMaxWideningOperands = 3;

inline size_t numOperandsOf(Widening widening) {
  return widening == Widening::Affine  ? kMaxWideningOperands
         : widening == Widening::Shift ? 2
         : widening == Widening::Scale ? 1
                                       : 0;
}

/// Whether the processor multiplies bfloat16s.
bool hasBFloat16Products();

} // namespace statelift::exec
