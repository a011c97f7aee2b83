// Products, convolutions and their gradients are all one computation: a nest of
// loops around `out[i] += lhs[j] * rhs[k]`, with offsets linear in the
// counters.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace statelift::exec {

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
  std::vector<Axis> axes;
  /// Whether its rows must be numbered in the order of `out`.
  bool ordersRowsByOut = false;
};

/// The indices from `first` up to `end`.
struct Range {
  int64_t size() const { return end - first; }

  /// Returns the `index`th of `parts` nearly equal ranges that cover `size`
  /// indices, and start at multiples of `unit`.
  static Range part(int64_t index, int64_t parts, int64_t size,
                    int64_t unit = 1);

  int64_t first, end;
};

/// Several nested axes that one flat index runs through.
class Axes {
public:
  /// Adds `axis` as the innermost one.
  void add(Axis axis);

  int64_t size() const { return count; }
  /// The step of the innermost axis.
  Offsets step() const { return axes.empty() ? Offsets() : axes.back().step; }
  /// Whether the offsets in `array` are evenly spaced.
  bool isLinear(int64_t Offsets::*array) const;
  /// Returns the length of the runs of indices that are adjacent in `array`.
  int64_t runIn(int64_t Offsets::*array) const;
  Offsets at(int64_t index) const;
  /// Fills `offsets` with the offsets in `array` of the indices from `first`
  /// on.
  void list(int64_t Offsets::*array, int64_t first,
            std::span<int64_t> offsets) const;
  /// Returns the size and the step in `array` of each axis, with axes merged
  /// where they are contiguous there. Equal sequences of offsets have equal
  /// patterns.
  std::vector<int64_t> patternIn(int64_t Offsets::*array) const;

private:
  std::vector<Axis> axes;
  int64_t count = 1;
};

/// A nest as a batch of matrix products.
struct Matrices {
  explicit Matrices(const Nest &nest);

  Offsets start;
  /// The columns are adjacent in `out`.
  Axes batch, rows, columns, terms;
  /// Whether the columns are adjacent in both operands too. If not, all columns
  /// read the same elements of `lhs`.
  bool isLanewise = false;
};

} // namespace statelift::exec
