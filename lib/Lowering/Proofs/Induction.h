// What the counters of a lowered loop tell about its trips, without running
// them. A counter starts from a constant and moves by a constant step.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// The terms that must all hold for `predicate` to.
SmallVector<Value> conjunctsOf(Value predicate);

class Induction {
public:
  /// The values of some integer scalars that are not constants.
  using Known = DenseMap<Value, int64_t>;

  static constexpr int64_t kEndless = INT64_MAX;

  /// What is in `starts` need only be true if the loop makes a trip at all. The
  /// caller sees to it that the loop makes no more trips than `limit`.
  Induction(Emitter &emit, hlo::WhileOp loop, const Known &starts,
            std::optional<int64_t> limit = {});

  /// The value of an integer or boolean scalar of the loop on one trip.
  std::optional<int64_t> valueAt(Value scalar, int64_t trip) const;
  /// The first of `trips` trips on which `condition` is false, or else `trips`.
  std::optional<int64_t> firstFailure(Value condition, int64_t trips) const;
  /// The largest value of `scalar` on any of `trips` trips, and at least zero.
  std::optional<int64_t> largest(Value scalar, int64_t trips) const;

  /// Has the loop end after `trips` trips at the latest, which must be fewer
  /// than `maxTrips`. Gives the starts for a loop that goes on from there.
  Known stopAfter(int64_t trips);

  /// Whether the loop would make more than `trips` trips, as a value to have
  /// before it. Null unless it only runs counters up to bounds from outside.
  Expr outlasts(int64_t trips) const;

  std::optional<int64_t> maxTrips;
  /// Whether nothing ends the loop before `maxTrips`.
  bool isExact() const { return openTerms.empty(); }

private:
  struct Counter {
    int64_t start;
    int64_t step;
  };
  class Stretch;

  /// Gives `goesOn` the values of `scalar` at the two ends of each stretch of
  /// the `trips` trips. The result is the trip at which that stops it, or
  /// `trips`.
  std::optional<int64_t>
  followWhile(Value scalar, int64_t trips,
              function_ref<bool(int64_t first, int64_t last)> goesOn) const;
  /// The counter that `term` compares with a value from outside the loop, if
  /// the term stays false once it is.
  BlockArgument boundedCounter(Value term) const;

  Emitter &emit;
  hlo::WhileOp loop;
  /// By their index among the loop's values.
  std::map<unsigned, Counter> counters;
  /// The terms of the condition that the counters do not decide.
  SmallVector<Value> openTerms;
};

} // namespace statelift::lowering
