// The first step of lifting: making every access name its variable directly.
#pragma once

#include "Analysis/HandleFlow.h"
#include "Transforms/Utils/Inliner.h"

#include <map>

namespace statelift {

/// Rewrites a cluster, and the functions that it passes handles to, so that:
///
/// - each handle operand is an origin (see HandleFlow), or a cast of one;
/// - no region op carries a handle, and no functional op's handle is used;
/// - no function uses two arguments that are one variable.
///
/// Where the variable is chosen at run time, its number is passed along in
/// place of the handle, and each access branches on that number.
class HandleResolver {
public:
  /// Unless `explains` is set, the errors that tf-opt has too come without
  /// notes, since --verify-diagnostics would reject a note in its tests.
  HandleResolver(CalleeFlows &callees, bool explains)
      : callees(callees), calls(callees.calls), inliner(calls),
        explains(explains) {}

  /// Fails, with a diagnostic, if a handle escapes from where it is made.
  LogicalResult resolve(Operation *scope);

private:
  FailureOr<HandleFlow> expandChoosingCalls(Operation *scope);
  LogicalResult checkYieldedHandles(Operation *op,
                                    const HandleFlow &flow) const;
  LogicalResult checkReturnedHandles(Operation *op);
  LogicalResult refuseNewHandle(Operation *op, func::FuncOp callee,
                                unsigned index);
  LogicalResult resolveCallees(Operation *op);

  CalleeFlows &callees;
  CallGraph &calls;
  Inliner inliner;
  bool explains;
  DenseSet<Operation *> resolved;
  /// By function and, for each argument, the first one with the same variable.
  std::map<std::pair<Operation *, std::vector<unsigned>>, func::FuncOp>
      specialized;
};

/// Whether the ops of `scope` run in order. Those of a graph need not, and are
/// left as they are.
bool isSequential(Operation *scope);

} // namespace statelift
