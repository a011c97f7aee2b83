// The first step of clustering: finding the ops that stay on the host.
#pragma once

#include "Analysis/HandleFlow.h"
#include "Dialect/Statelift/Marks.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace statelift {

/// Whether `op` is a constant or the handle of a named variable. Such an op has
/// no inputs and no effects, so any number of clusters can share it.
bool needsNoCluster(Operation *op);

/// Some values cannot pass into or out of compiled code: lists, optionals,
/// local variables, and variables that are chosen at run time. We call them
/// confined. A web is a set of ops that are connected through confined values.
/// It must lie in one cluster, or all on the host.
using Web = SetVector<Operation *>;

class Placement {
public:
  Placement(func::FuncOp function, CalleeFlows &callees);

  bool isHost(Operation *op) const { return reasons.contains(op); }
  /// Places `op` on the host, together with the ops that enclose it and the ops
  /// of its webs.
  void keepOnHost(Operation *op, const std::string &reason);

  /// Returns the outermost op around `op` that is not on the host, or `op`
  /// itself.
  Operation *unitOf(Operation *op) const;
  bool isConfined(Value value) const { return confined.contains(value); }

  /// The ops that are on the host, each with the reason to show to the user.
  MapVector<Operation *, std::string> reasons;
  MapVector<Value, Web> webs;

private:
  void findWebs(func::FuncOp function, const HandleFlow &flow);
  void placeVariableAccesses(func::FuncOp function, const HandleFlow &flow);
  void placeLeaf(Operation *op);

  llvm::EquivalenceClasses<Value> confined;
};

} // namespace statelift
