// Sizes that a call decides, so that one compile serves all of them.
//
// A Size is a fixed number, or a formula over the open sizes of a function's
// arguments. It always has a sample: its value in the call that is being
// compiled. Arithmetic builds the formula. A comparison answers from the sample
// and records a guard, and to ask for the plain number pins the open sizes
// within it. The code is used only for calls that pass every guard. So a part
// of the compiler that knows nothing of open sizes is never wrong: its code is
// merely for fewer calls.
#pragma once

#include "Text/Llvm.h"
#include "statelift/Tensor.h"

namespace statelift {

struct Formula;

/// An open one is valid while its SizeSpace lives, and only on that thread.
class Size {
public:
  constexpr Size() = default;
  constexpr Size(std::integral auto fixed)
      : value(static_cast<int64_t>(fixed)) {}

  /// Returns the number, after pinning the open sizes that it depends on.
  int64_t pin() const { return formula ? pinFormula() : value; }

  // These record no guard.

  /// Returns the number if it is the same in every call.
  std::optional<int64_t> fixed() const;
  bool isFixed() const { return fixed().has_value(); }
  /// Whether the two are one formula. If not, they may still be equal in some
  /// calls, so the code for that answer must be right either way.
  bool is(Size other) const;
  /// Whether it is at least `other` in every call. False may mean "not proved".
  bool isSurelyAtLeast(Size other) const;
  /// Returns its value in the call that is being compiled. Only a choice that
  /// changes no result, not even by rounding, may depend on this.
  int64_t sample() const { return value; }
  /// Returns its value if each open size were of a usual magnitude. Any choice
  /// that is right for all sizes may depend on this, since it is the same
  /// whichever call came first.
  int64_t nominal() const;
  /// Returns a pair that is equal for two sizes just if `is` holds, for keys.
  std::pair<int64_t, int64_t> key() const;

  friend Size operator+(Size a, Size b) {
    return a.formula || b.formula ? addOpen(a, b) : Size(a.value + b.value);
  }
  friend Size operator*(Size a, Size b) {
    return a.formula || b.formula ? multiplyOpen(a, b)
                                  : Size(a.value * b.value);
  }
  friend Size operator-(Size a) { return a * -1; }
  friend Size operator-(Size a, Size b) {
    return a.formula || b.formula ? a + -b : Size(a.value - b.value);
  }
  /// These two truncate, as C++ does. The divisor must not be zero.
  friend Size operator/(Size a, Size b);
  friend Size operator%(Size a, Size b) { return a - a / b * b; }
  Size &operator+=(Size other) { return *this = *this + other; }
  Size &operator-=(Size other) { return *this = *this - other; }
  Size &operator*=(Size other) { return *this = *this * other; }
  Size &operator/=(Size other) { return *this = *this / other; }

  // Each records a guard, unless its answer holds in every call.
  friend bool operator==(Size a, Size b) {
    return a.formula || b.formula ? guardEqual(a, b) : a.value == b.value;
  }
  friend bool operator>=(Size a, Size b) {
    return a.formula || b.formula ? guardAtLeast(a, b) : a.value >= b.value;
  }
  friend bool operator<=(Size a, Size b) { return b >= a; }
  friend bool operator<(Size a, Size b) { return !(a >= b); }
  friend bool operator>(Size a, Size b) { return !(b >= a); }

private:
  friend class SizeSpace;
  Size(int64_t sample, const Formula *formula)
      : value(sample), formula(formula) {}

  int64_t pinFormula() const;
  static Size addOpen(Size a, Size b);
  static Size multiplyOpen(Size a, Size b);
  static bool guardEqual(Size a, Size b);
  static bool guardAtLeast(Size a, Size b);

  int64_t value = 0;
  const Formula *formula = nullptr;
};

/// The divisor must be positive.
Size floorDiv(Size dividend, Size divisor);
Size ceilDiv(Size dividend, Size divisor);
/// Unlike std::min and std::max, these record no guard.
Size minSize(Size a, Size b);
Size maxSize(Size a, Size b);

/// A shape, or any other list of sizes. One number converts to a list of one.
class Sizes : public SmallVector<Size, 4> {
public:
  /// This hides the base class's member of that name.
  using Size = statelift::Size;

  Sizes() = default;
  Sizes(std::initializer_list<Size> sizes) : SmallVector(sizes) {}
  Sizes(std::convertible_to<Size> auto only) : SmallVector({Size(only)}) {}
  template <std::ranges::sized_range Range>
    requires std::convertible_to<std::ranges::range_value_t<Range>, Size>
  Sizes(const Range &sizes) : SmallVector(sizes.begin(), sizes.end()) {}

  static Sizes filled(size_t count, Size size = 0) {
    Sizes sizes;
    sizes.assign(count, size);
    return sizes;
  }

  // Each count may exceed the length.
  Sizes takeFront(size_t count) const { return all().take_front(count); }
  Sizes takeBack(size_t count) const { return all().take_back(count); }
  Sizes dropFront(size_t count = 1) const {
    return all().drop_front(std::min(count, size()));
  }
  Sizes dropBack(size_t count = 1) const {
    return all().drop_back(std::min(count, size()));
  }
  /// Returns the sizes at `positions`.
  Sizes pick(ArrayRef<int64_t> positions) const;

  /// Returns the number of elements in this shape. Throws Error if a size is
  /// negative, or the shape is beyond our limits.
  Size product() const;
  /// Returns how many elements apart the neighbours along each dimension lie.
  Sizes rowMajorStrides() const;

  // These do for each size what Size's do.
  Shape pin() const;
  Shape samples() const;
  Shape nominals() const;
  bool isFixed() const;
  bool is(const Sizes &other) const;

  /// Where the lists differ, this guards only one of the differences.
  friend bool operator==(const Sizes &a, const Sizes &b);
  friend bool operator!=(const Sizes &a, const Sizes &b) { return !(a == b); }

private:
  ArrayRef<Size> all() const { return *this; }
};

/// Returns the lists, end to end.
Sizes joinSizes(std::initializer_list<Sizes> lists);

/// To print a size pins it, since the text may end up in compiled code.
template <>
struct Printer<Size> {
  static void append(std::string &message, Size size) {
    message += text(size.pin());
  }
};
template <>
struct Printer<Sizes> {
  static void append(std::string &message, const Sizes &sizes) {
    message += text(sizes.pin());
  }
};

} // namespace statelift
