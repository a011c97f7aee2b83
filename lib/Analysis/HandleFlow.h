// Where handles come from, seen through identities, calls, branches and loops.
#pragma once

#include "Analysis/CallGraph.h"

namespace statelift {

/// Whether each result of `op` is what one of its regions yields at that index.
bool yieldsThrough(Operation *op);

/// Where the handle that a function returns at some index may come from.
struct ReturnedHandle {
  SmallVector<unsigned, 1> arguments;
  /// It may be none of the arguments.
  bool isNew = false;
};

/// What each function does with handles on their way to its results.
class CalleeFlows {
public:
  explicit CalleeFlows(CallGraph &calls);

  /// One entry for each result. Only those of handles mean anything.
  ArrayRef<ReturnedHandle> of(func::FuncOp function);

  CallGraph &calls;

private:
  DenseMap<Operation *, std::vector<ReturnedHandle>> flows;
};

/// The origins of the handles in one function or cluster. An origin is a handle
/// that is not just passed along there: an argument, a value from outside, or
/// the result of an op that makes one.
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
  /// Has an entry for each handle that an edge leads to.
  DenseMap<Value, llvm::SmallSetVector<Value, 1>> origins;
};

} // namespace statelift
