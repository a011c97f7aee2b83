// Traces handles to their origins, through identities, calls, branches and
// loops.
#pragma once

#include "Analysis/CallGraph.h"

namespace statelift {

/// Whether each result of `op` is what one of its regions yields at that index.
bool yieldsThrough(Operation *op);

/// Where the handle that a function returns at some index may come from.
struct ReturnedHandle {
  SmallVector<unsigned, 1> arguments;
  /// The handle may also be one that is none of the arguments.
  bool isNew = false;
};

/// A cache of where the handles that each function returns come from.
class CalleeFlows {
public:
  explicit CalleeFlows(CallGraph &calls);

  /// Returns an entry for each result of `function`. Only the entries of
  /// handles are meaningful.
  ArrayRef<ReturnedHandle> of(func::FuncOp function);

  CallGraph &calls;

private:
  DenseMap<Operation *, std::vector<ReturnedHandle>> flows;
};

/// Finds the origins of the handles in one function or cluster. An origin is a
/// handle that is not merely passed along there: an argument, a value from
/// outside, or the result of an op that creates one.
class HandleFlow {
public:
  HandleFlow(Operation *scope, CalleeFlows &callees);

  SmallVector<Value, 1> originsOf(Value handle) const;

private:
  void addEdges(Operation *op, CalleeFlows &callees);
  void addCalleeEdges(Operation *op, CalleeFlows &callees);
  void addEdge(Value from, Value to);
  void propagate();

  MapVector<Value, SmallVector<Value, 2>> successors;
  /// The origins of each handle that has an incoming edge. Any other handle is
  /// its own origin.
  DenseMap<Value, llvm::SmallSetVector<Value, 1>> origins;
};

} // namespace statelift
