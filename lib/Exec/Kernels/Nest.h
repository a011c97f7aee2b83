// Products, convolutions and their gradients are all one computation: a nest of
// loops around `out[i] += lhs[j] * rhs[k]`, with offsets linear in the
// counters.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

namespace statelift::library {

/// A number of elements in each of the three arrays.
struct Offsets {
  int64_t lhs = 0, rhs = 0, out = 0;
};

/// A loop. It is summed over if it takes no step in `out`.
struct Axis {
  int64_t size;
  Offsets step;
};

struct Nest {
  Offsets start;
  llvm::SmallVector<Axis> axes;
};

/// Some axes, counted through as one.
class Axes {
public:
  /// Adds one inside the others.
  void add(Axis axis);

  int64_t size() const { return count; }
  /// The step of the innermost axis.
  Offsets step() const { return axes.empty() ? Offsets() : axes.back().step; }
  /// Whether the offsets in `array` are evenly spaced.
  bool isLinear(int64_t Offsets::*array) const;
  Offsets at(int64_t index) const;
  /// Lists the offsets in `array`, from index `first` on.
  void list(int64_t Offsets::*array, int64_t first,
            llvm::MutableArrayRef<int64_t> offsets) const;

private:
  llvm::SmallVector<Axis, 4> axes;
  int64_t count = 1;
};

/// A nest as a batch of matrix products.
struct Matrices {
  explicit Matrices(const Nest &nest);

  Offsets start;
  /// The columns are adjacent in `out`.
  Axes batch, rows, columns, terms;
  /// Whether they are adjacent in both operands too. If not, all of them take
  /// the same elements of `lhs`.
  bool isLanewise = false;
};

} // namespace statelift::library
