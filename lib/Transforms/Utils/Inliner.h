#pragma once

#include "Analysis/CallGraph.h"

namespace statelift {

/// Replaces calls by copies of their callees, up to a limit on the total number
/// of copied ops.
class Inliner {
public:
  explicit Inliner(CallGraph &calls) : calls(calls) {}

  /// Replaces a functional op by the bodies of its functions. Fails, with a
  /// diagnostic, if that cannot be done.
  LogicalResult expand(Operation *op);
  /// Copies the ops of `block`, except its terminator, to before `user`.
  LogicalResult copyBlock(Block &block, Operation *user, IRMapping &mapping);

private:
  LogicalResult inlineCall(Operation *call);

  CallGraph &calls;
  int64_t inlinedOps = 0;
};

/// Fails, with a diagnostic, if a functional op reaches a recursive call.
LogicalResult refuseRecursion(Operation *op, const CallGraph &calls);
/// Returns an error at `op` which says that inlining passes the limit.
InFlightDiagnostic refuseInlinedSize(Operation *op);

} // namespace statelift
