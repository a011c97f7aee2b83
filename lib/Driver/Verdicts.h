#pragma once

#include "Lowering/Builder/KnownValues.h"
#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace statelift {

/// What lowering a signature's clusters has shown to be not static. Clustering
/// is told of it, and so finds a split that does lower.
class Verdicts {
public:
  /// Grows with each verdict that is new.
  int64_t count() const { return numLearned; }

  /// Learns from a cluster that was made when the count was `knownThen`. Throws
  /// the problem if that cluster already had the last remedy for it.
  void learn(const lowering::NotStatic &problem, int64_t knownThen);

  /// Marks the ops of a normalized module for clustering.
  void mark(ModuleOp module) const;

private:
  struct Verdict {
    std::string cause;
    /// When each remedy was decided on, or zero.
    int64_t needsValuesSince = 0;
    int64_t notStaticSince = 0;
  };

  std::map<OpId, Verdict> byOp;
  int64_t numLearned = 0;
};

} // namespace statelift
