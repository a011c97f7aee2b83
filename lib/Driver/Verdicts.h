#pragma once

#include "Lowering/Builder/KnownValues.h"
#include "mlir/IR/BuiltinOps.h"

#include <atomic>
#include <map>

namespace statelift {

/// The ops of a signature whose shapes lowering has found not to be static.
/// Each has a verdict, which clustering reads to find a split that does lower.
/// There are two remedies, kNeedsValues and then kNotStatic.
class Verdicts {
public:
  Verdicts() = default;
  Verdicts(const Verdicts &other) { *this = other; }
  Verdicts &operator=(const Verdicts &other);

  /// The count grows with each new verdict. Any thread may ask for it. For all
  /// else, the mutex of the signature's compiler must be held.
  int64_t count() const { return numLearned; }

  /// Records the problem of a cluster that was made when the count was
  /// `knownThen`. Throws it as an Error if that cluster was already made with
  /// the last remedy for its op.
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
