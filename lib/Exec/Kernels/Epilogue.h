// What is done to the sums of a product or a convolution before they leave
// their registers.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace statelift::exec {

/// The most steps that an epilogue may have.
inline constexpr size_t kMaxSteps = 8;

struct EpilogueStep {
  enum class Kind : uint8_t {
    /// These add, or multiply by, an operand with one element for each channel.
    Shift,
    Scale,
    /// Adds an operand that is laid out as the result is.
    Add,
    /// These compare with `bound`, and pass NaN on.
    AtLeast,
    AtMost,
  };

  bool hasOperand() const { return kind < Kind::AtLeast; }

  Kind kind;
  double bound = 0;
};

struct Epilogue {
  std::vector<EpilogueStep> steps;
  /// The result's channels repeat with this period. A kernel's columns must lie
  /// within one period.
  int64_t channels = 1;
};

/// An epilogue, with the addresses of a part of the result and of the operands
/// for that part.
template <typename T>
struct Destination {
  /// Takes the operands of `epilogue`, and then the result, from `addresses`.
  static Destination take(const Epilogue &epilogue, void *const *&addresses) {
    Destination whole{.steps = epilogue.steps};
    for (size_t i = 0; i < whole.steps.size(); ++i)
      if (whole.steps[i].hasOperand())
        whole.operands[i] = static_cast<const T *>(*addresses++);
    whole.out = static_cast<T *>(*addresses++);
    return whole;
  }

  /// Returns the part that starts `offset` elements and `channel` channels on.
  Destination from(int64_t offset, int64_t channel) const {
    Destination part = *this;
    part.out += offset;
    for (size_t i = 0; i < steps.size(); ++i)
      if (steps[i].hasOperand())
        part.operands[i] +=
            steps[i].kind == EpilogueStep::Kind::Add ? offset : channel;
    return part;
  }

  T *out;
  std::span<const EpilogueStep> steps;
  std::array<const T *, kMaxSteps> operands;
};

} // namespace statelift::exec
