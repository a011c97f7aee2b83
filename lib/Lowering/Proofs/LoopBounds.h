// Proves what holds in every iteration of a lowered loop, whatever the open
// sizes are. Induction.h tells more, iteration by iteration, but only of plain
// numbers.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// The only guards that this records keep its integers from overflowing, except
/// as noted.
class LoopBounds {
public:
  LoopBounds(Emitter &emit, hlo::WhileOp loop);

  /// Whether a boolean scalar of the body is true in every iteration. False may
  /// mean "not proved".
  bool holds(Value condition) { return truthOf(condition) == true; }
  /// Returns the loop's result `index`, if it is a counter or the largest value
  /// of one. The latter may need a guard that the loop runs.
  std::optional<Size> resultAt(unsigned index);
  /// Whether `value` follows from counters, constants and open sizes alone.
  bool followsFromCounters(Value value) const;

  /// An upper bound on the trip count, if the counters give one.
  std::optional<Size> maxTrips;
  /// Whether the trip count is exactly `maxTrips`.
  bool isExact = true;

private:
  /// An integer as a function of the iteration number. A value of the program
  /// is its line, wrapped to its dtype.
  struct Line {
    Size at(Size trip) const { return first + step * trip; }
    /// Returns the first iteration in which a falling line is negative.
    Size end() const { return maxSize(floorDiv(first, -step) + 1, 0); }
    Line operator+(Line other) const {
      return {first + other.first, step + other.step};
    }
    Line operator-(Line other) const {
      return {first - other.first, step - other.step};
    }

    Size first;
    Size step = 0;
  };

  /// Returns how far a conjunct of the condition is from ending the loop.
  std::optional<Line> slackOf(Value term);
  bool isNonNegative(Line line) const;

  /// Returns the line of a scalar, or of the element of a vector at `index`.
  std::optional<Line> lineOf(Value value, Value index = nullptr);
  std::optional<Line> follow(Value value, Value index);
  /// Returns the line of `value` only if it never wraps.
  std::optional<Line> unwrappedLineOf(Value value, Value index = nullptr);
  /// Returns the value of a boolean scalar, if all iterations agree on it.
  std::optional<bool> truthOf(Value flag);
  std::optional<bool> decide(Value flag);
  std::optional<bool> compare(hlo::CompareOp op);

  Emitter &emit;
  hlo::WhileOp loop;
  /// The step of each counter, by its index among the loop's values.
  std::map<unsigned, Size> steps;
  /// Falling lines that are not negative in any iteration.
  SmallVector<Line> slacks;
  DenseMap<std::pair<Value, Value>, std::optional<Line>> lines;
  DenseMap<Value, std::optional<bool>> truths;
  int depth = 0;
};

} // namespace statelift::lowering
