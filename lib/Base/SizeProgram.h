// The arithmetic that binds compiled code to the open sizes of one call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace statelift {

/// A straight line of integer steps. Its registers hold the open sizes, and
/// then the result of each step.
struct SizeProgram {
  using Register = uint32_t;

  struct Step {
    enum class Kind : uint8_t {
      Constant,
      Add,
      Multiply,
      FloorDivide,
      Min,
      Max,
      /// Its `constant` is a FloatStep.
      Float
    };

    Kind kind;
    Register lhs = 0, rhs = 0;
    int64_t constant = 0;
  };

  /// Requires a register to be within [least, most] or, if `isNegated`,
  /// outside.
  struct Guard {
    Register checked;
    int64_t least, most;
    bool isNegated = false;
  };

  /// Fills `registers`. Returns false if a guard fails, a step overflows or has
  /// no value, or a divisor is not positive. The code is then not for these
  /// sizes.
  bool run(std::span<const int64_t> openSizes,
           std::vector<int64_t> &registers) const;

  std::vector<Step> steps;
  std::vector<Guard> guards;
};

/// Divides by a positive number, and rounds down.
inline int64_t floorQuotient(int64_t dividend, int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0);
}

} // namespace statelift
