// The second step of lifting: finding what is done to each variable, once its
// handles are resolved.
#pragma once

#include "Analysis/CallGraph.h"

namespace statelift {

/// Something that keeps a variable from being lifted.
struct Obstacle {
  Location loc;
  /// Another handle that may refer to the same variable, if that is the cause.
  std::optional<Location> otherHandle;
  /// The calls through which the cluster reaches `loc`, innermost first.
  SmallVector<Location, 0> calls;
};

/// What some ops, run in order, do to one variable.
struct VariableUse {
  /// They may read the value that it had before them.
  bool reads = false;
  /// They need that value once lifted: to read it, or to pass it along a path
  /// that does not write.
  bool needsValue = false;
  bool mayWrite = false;
  bool mustWrite = false;
  /// Where they ask if it is initialized, before they are sure to have written.
  std::optional<Location> asksIfInitialized;
  /// Where they do something to it that cannot be lifted.
  std::optional<Obstacle> obstacle;
  /// All that the accesses say of its type, or null.
  TensorType type;
  /// The accesses disagree about its shape.
  bool changesShape = false;

  /// Becomes the use by these ops and then those of `next`.
  void append(const VariableUse &next);
  /// Becomes the use by these ops or those of `other`.
  void orElse(const VariableUse &other);
  void noteType(TensorType seen);

private:
  void mergeFacts(const VariableUse &other);
};

/// By handle, in the order of first use.
using VariableUses = MapVector<Value, VariableUse>;

/// The uses within one cluster or function.
struct ScopeUses {
  /// Of each op that has regions or callees.
  DenseMap<Operation *, VariableUses> ofOp;
  /// The anonymous variables made inside that can become plain values.
  DenseMap<Value, VariableUse> locals;
};

class VariableUseAnalysis {
public:
  explicit VariableUseAnalysis(const CallGraph &calls) : calls(calls) {}

  /// The uses of the variables from outside `block`. Adds to `scope`.
  VariableUses ofBlock(Block &block, ScopeUses &scope);
  VariableUses ofOp(Operation *op, ScopeUses &scope);
  /// The uses by one of the functions or regions that `op` runs.
  VariableUses ofPart(Operation *op, unsigned part, ScopeUses &scope);

private:
  using ArgumentUses = SmallVector<std::pair<unsigned, VariableUse>, 1>;
  const ArgumentUses &ofFunction(func::FuncOp function);

  const CallGraph &calls;
  DenseMap<Operation *, ArgumentUses> functions;
};

} // namespace statelift
