// Analyzes a lowered loop by its counters, without running it. A counter is an
// induction variable: it starts from a constant and moves by a constant step.
// Iterations are numbered from 0, and `trips` is always a number of them.
#pragma once

#include "Lowering/Builder/Emitter.h"

namespace statelift::lowering {

/// Returns the conjuncts of `predicate`: the terms that must all be true for it
/// to be true.
SmallVector<Value> conjunctsOf(Value predicate);

/// Whether an analysis pins the open sizes that it meets, or else takes them to
/// be unknown.
enum class Pinning : bool { Never, AsNeeded };

class Induction {
public:
  /// The known values of some integer scalars that are not constants.
  using Known = DenseMap<Value, int64_t>;

  static constexpr int64_t kEndless = INT64_MAX;

  /// `starts` gives initial values, which need only be right if the loop runs
  /// at least once. If there is a `limit`, the caller guarantees that the trip
  /// count is no greater.
  Induction(Emitter &emit, hlo::WhileOp loop, const Known &starts,
            Pinning pinning, std::optional<int64_t> limit = {});

  /// Returns the value of an integer or boolean scalar in iteration `trip`.
  /// This and the next two return an empty optional if the counters do not
  /// determine the answer.
  std::optional<int64_t> valueAt(Value scalar, int64_t trip) const;
  /// Returns the first iteration below `trips` in which `condition` is false,
  /// or `trips` if there is none.
  std::optional<int64_t> firstFailure(Value condition, int64_t trips) const;
  /// Returns the largest value of `scalar` in the first `trips` iterations, or
  /// zero if that is larger.
  std::optional<int64_t> largest(Value scalar, int64_t trips) const;

  /// Rewrites the loop to end after at most `trips` iterations, which must be
  /// fewer than `maxTrips`. Returns the counters' initial values for a loop
  /// that continues from there.
  Known stopAfter(int64_t trips);

  /// Emits a value, computable before the loop, that says whether the trip
  /// count exceeds `trips`. Returns null unless each undecided term compares a
  /// counter with a bound from outside the loop.
  Expr outlasts(int64_t trips) const;

  /// An upper bound on the trip count, if the counters give one.
  std::optional<int64_t> maxTrips;
  /// Whether the trip count is exactly `maxTrips`.
  bool isExact() const { return undecidedTerms.empty(); }

private:
  struct Counter {
    int64_t start;
    int64_t step;
  };
  class Segment;

  /// Returns the value of a scalar that is the same in every iteration and
  /// call.
  std::optional<int64_t> integerOf(Value value) const;
  /// Returns a vector of which the same holds, or else null.
  Tensor tableOf(Value vector) const;
  /// Divides the first `trips` iterations into segments on which `scalar` is
  /// linear, and calls `shouldContinue` with its first and last value in each.
  /// Returns the first iteration of the segment for which that returns false,
  /// or `trips`.
  std::optional<int64_t> followWhile(
      Value scalar, int64_t trips,
      function_ref<bool(int64_t first, int64_t last)> shouldContinue) const;
  /// Returns the counter that `term` compares with a value from outside the
  /// loop, provided that the term stays false once it is false. Otherwise
  /// returns null.
  BlockArgument boundedCounter(Value term) const;

  Emitter &emit;
  hlo::WhileOp loop;
  Pinning pinning;
  /// The counters, by their index among the values that the loop carries.
  std::map<unsigned, Counter> counters;
  /// The terms of the condition that the counters do not decide.
  SmallVector<Value> undecidedTerms;
};

} // namespace statelift::lowering
