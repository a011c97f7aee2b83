// A thread's floating-point mode: how it rounds, what traps, and whether it
// takes denormal numbers for zero.
#pragma once

#include <cstdint>

namespace statelift {

class FloatMode {
public:
  /// This thread's.
  static FloatMode current();
  /// IEEE 754's default, in which a conversion keeps a denormal number.
  static FloatMode standard();
  /// That of TensorFlow's kernels: the standard one, but denormal operands and
  /// results of float32 and float64 are zero.
  static FloatMode flushing();

  /// Makes it this thread's.
  void enter() const;

private:
  explicit FloatMode(uint64_t control) : control(control) {}

  uint64_t control;
};

/// Puts the thread's earlier mode back at the end of a scope.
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
