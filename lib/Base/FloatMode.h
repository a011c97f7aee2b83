// A thread's floating-point mode: how it rounds, what traps, and whether it
// takes denormal numbers for zero.
#pragma once

#include <cstdint>

namespace statelift {

class FloatMode {
public:
  /// Returns the calling thread's mode.
  static FloatMode current();
  /// IEEE 754's default, in which a conversion keeps a denormal number.
  static FloatMode standard();
  /// The mode of TensorFlow's kernels. It is the standard one, except that
  /// denormal operands and results of float32 and float64 are zero.
  static FloatMode flushing();

  /// Switches the calling thread to this mode.
  void enter() const;

private:
  explicit FloatMode(uint64_t control) : control(control) {}

  uint64_t control;
};

/// Switches the calling thread to a mode, and back at the end of the scope.
class ScopedFloatMode {
public:
  explicit ScopedFloatMode(FloatMode mode) { mode.enter(); }
  ScopedFloatMode(const ScopedFloatMode &) = delete;
  ScopedFloatMode &operator=(const ScopedFloatMode &) = delete;
  ~ScopedFloatMode() { earlier.enter(); }

private:
  FloatMode earlier = FloatMode::current();
};

} // namespace statelift
