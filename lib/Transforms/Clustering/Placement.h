// The first step of clustering: finding the ops that stay on the host.
#pragma once

#include "Dialect/Statelift/Marks.h"
#include "Analysis/HandleFlow.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace statelift {

/// Whether `op` is a constant or names a variable. Such an op needs nothing and
/// does nothing, so it belongs to no one cluster.
bool isFree(Operation *op);

/// A list, an optional, a local variable and a variable that is chosen at run
/// time have no form that can pass in or out of compiled code. The ops that
/// share such values make a web, which is in one cluster or all on the host.
using Web = SetVector<Operation *>;

class Placement {
public:
  Placement(func::FuncOp function, CalleeFlows &callees);

  bool isHost(Operation *op) const { return reasons.contains(op); }
  /// The ops around `op` and its webs follow it to the host.
  void keepOnHost(Operation *op, const std::string &reason);

  /// The outermost op around `op` that is not on the host, or `op` itself.
  Operation *unitOf(Operation *op) const;
  /// Whether the value is one of those that make a web.
  bool isConfined(Value value) const { return confined.contains(value); }

  MapVector<Operation *, std::string> reasons;
  MapVector<Value, Web> webs;

private:
  void findWebs(func::FuncOp function, const HandleFlow &flow);
  void placeVariableAccesses(func::FuncOp function, const HandleFlow &flow);
  void placeLeaf(Operation *op);

  llvm::EquivalenceClasses<Value> confined;
};

} // namespace statelift
