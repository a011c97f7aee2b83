#pragma once

#include "Engine/Plan/Plan.h"

#include <map>

namespace statelift::engine {

/// A point in the steps, laid end to end. Each step reads at an even one, and
/// writes at the next.
using Time = int64_t;

/// The times at which a buffer holds a live value. It has holes: a value that
/// one branch needs is free in the others.
class Lifetime {
public:
  void add(Time first, Time last);
  /// Moves the times of `other` to this one.
  void absorb(Lifetime &other);
  bool overlaps(const Lifetime &other) const;

  /// True for a value that a merged kernel no longer stores.
  bool isEmpty() const { return spans.empty(); }
  Time first() const { return spans.begin()->first; }
  Time last() const { return spans.rbegin()->second; }

private:
  /// Maps the first time of each span to its last. No two spans overlap.
  std::map<Time, Time> spans;
};

struct Lifetimes {
  explicit Lifetimes(const Plan &plan);

  struct Copy {
    Cell from;
    Cell to;
    int loopDepth;
  };

  std::vector<Lifetime> ofCell;
  /// When each cell is written.
  std::vector<Time> written;
  std::vector<Copy> copies;
  /// The start and the end of each pair of loops that may run at once.
  std::vector<std::pair<Time, Time>> pairedLoops;
  /// The time after which no check can fail.
  Time lastCheck = 0;
  /// The time after which no guess can prove wrong.
  Time lastGuess = 0;
  /// The time after which no loop can be cancelled.
  Time lastLoop = 0;
  /// The time after which no library call or derivation can run out of memory.
  Time lastLibraryCall = 0;
  Time end = 0;
};

} // namespace statelift::engine
