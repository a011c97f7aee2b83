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

  /// Resolves a cluster or a function. Fails, with a diagnostic, if a handle
  /// leaves the region or function that makes it.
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
  /// The copies of functions that are passed one variable several times. The
  /// key is the function and, for each argument, the index of the first
  /// argument that is the same variable.
  std::map<std::pair<Operation *, std::vector<unsigned>>, func::FuncOp>
      specialized;
};

/// Whether the ops of `scope` run in the order in which they are written. Those
/// of a tf_executor.graph need not, so lifting leaves them alone.
bool isSequential(Operation *scope);

} // namespace statelift
