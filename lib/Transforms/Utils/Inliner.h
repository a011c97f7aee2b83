#pragma once

#include "Analysis/CallGraph.h"

namespace statelift {

/// Replaces calls by copies of their callees, up to a limit on their size.
class Inliner {
public:
  explicit Inliner(CallGraph &calls) : calls(calls) {}

  /// Replaces a functional op by the bodies of its functions. Fails, with a
  /// diagnostic, if that cannot be done.
  LogicalResult expand(Operation *op);
  /// Copies the ops of `block`, but for its terminator, to before `user`.
  LogicalResult copyBlock(Block &block, Operation *user, IRMapping &mapping);

private:
  LogicalResult inlineCall(Operation *call);

  CallGraph &calls;
  int64_t inlinedOps = 0;
};

/// Reports the recursion, if a functional op reaches any.
LogicalResult refuseRecursion(Operation *op, const CallGraph &calls);
/// Reports that inlining `op` goes beyond the limit.
InFlightDiagnostic refuseInlinedSize(Operation *op);

} // namespace statelift
