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

/// A summary of what a sequence of ops does to one variable.
struct VariableUse {
  /// The ops may read the value that the variable had before them.
  bool reads = false;
  /// Once lifted, the ops need that earlier value: either to read it, or to
  /// pass it along a path that does not write the variable.
  bool needsValue = false;
  bool mayWrite = false;
  bool mustWrite = false;
  /// The place where the ops ask whether the variable is initialized, before
  /// they are certain to have written it.
  std::optional<Location> asksIfInitialized;
  /// The first use of the variable that cannot be lifted.
  std::optional<Obstacle> obstacle;
  /// The most specific type that the accesses give the variable, or null.
  TensorType type;
  /// The accesses disagree about the variable's shape.
  bool changesShape = false;

  /// Extends this summary with ops that run afterwards.
  void append(const VariableUse &next);
  /// Merges in the summary of another branch, which runs in place of these ops.
  void orElse(const VariableUse &other);
  void noteType(TensorType seen);

private:
  void mergeFacts(const VariableUse &other);
};

/// The use of each variable by its handle, in the order of first use.
using VariableUses = MapVector<Value, VariableUse>;

/// The uses within one cluster or function.
struct ScopeUses {
  /// The uses by each op that has regions or callees.
  DenseMap<Operation *, VariableUses> ofOp;
  /// The anonymous variables made inside that can become plain values.
  DenseMap<Value, VariableUse> locals;
};

class VariableUseAnalysis {
public:
  explicit VariableUseAnalysis(const CallGraph &calls) : calls(calls) {}

  /// Returns the uses of the variables from outside `block`, and records those
  /// of its ops and its local variables in `scope`.
  VariableUses ofBlock(Block &block, ScopeUses &scope);
  VariableUses ofOp(Operation *op, ScopeUses &scope);
  /// Returns the uses by one of the functions or regions that `op` runs.
  VariableUses ofPart(Operation *op, unsigned part, ScopeUses &scope);

private:
  using ArgumentUses = SmallVector<std::pair<unsigned, VariableUse>, 1>;
  const ArgumentUses &ofFunction(func::FuncOp function);

  const CallGraph &calls;
  DenseMap<Operation *, ArgumentUses> functions;
};

} // namespace statelift
