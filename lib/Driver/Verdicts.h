#pragma once

#include "Lowering/Builder/KnownValues.h"
#include "mlir/IR/BuiltinOps.h"

#include <atomic>
#include <map>

namespace statelift {

/// What lowering a signature's clusters has shown to be not static. Clustering
/// is told of it, and so finds a split that does lower.
class Verdicts {
public:
  Verdicts() = default;
  Verdicts(const Verdicts &other) { *this = other; }
  Verdicts &operator=(const Verdicts &other);

  /// The count grows with each new verdict. Any thread may ask for it. For all
  /// else, the mutex of the signature's compiler must be held.
  int64_t count() const { return numLearned; }

  /// Learns from a cluster that was made when the count was `knownThen`. Throws
  /// the problem if that cluster already had the last remedy for it.
  void learn(const lowering::NotStatic &problem, int64_t knownThen);

  /// Marks the ops of a normalized module for clustering.
  void mark(ModuleOp module) const;

private:
  struct Verdict {
    std::string cause;
    /// The count at which each remedy was decided on, or zero if it was not.
    int64_t needsValuesSince = 0;
    int64_t notStaticSince = 0;
  };

  std::map<OpId, Verdict> byOp;
  std::atomic<int64_t> numLearned = 0;
};

} // namespace statelift
