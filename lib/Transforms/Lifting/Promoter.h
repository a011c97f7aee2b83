// The last step of lifting: turning variables into values.
#pragma once

#include "Transforms/Lifting/VariableUses.h"

#include <map>

namespace statelift {

/// The type in which branches and loops carry a variable.
TensorType carriedType(Value handle, const VariableUse &use);

/// Lifted forms of functions, each made once for each way in which it is used.
class LiftedFunctions {
public:
  /// What becomes of one argument.
  struct Argument {
    /// Set if it is the handle of a variable to lift.
    bool isLifted = false;
    /// It stays an argument: for a lifted variable, as its value.
    bool isPassed = true;
    /// The variable's value is returned.
    bool isWritten = false;
    TensorType type;

    auto key() const {
      return std::tuple(isLifted, isPassed, isWritten,
                        type.getAsOpaquePointer());
    }
    bool operator<(const Argument &other) const { return key() < other.key(); }
  };
  using Arguments = std::vector<Argument>;

  /// Which results a lifted function has.
  enum class Role : uint8_t {
    /// Its own but the handles, then the variables that are written.
    Callee,
    /// One for each argument that it still has.
    LoopBody,
    /// Its own.
    LoopCondition,
  };

  explicit LiftedFunctions(CallGraph &calls) : calls(calls), uses(calls) {}

  /// Rewrites `function` itself if `inPlace` and nothing else uses it.
  func::FuncOp get(func::FuncOp function, const Arguments &arguments, Role role,
                   bool inPlace);

  CallGraph &calls;
  VariableUseAnalysis uses;

private:
  void rewrite(func::FuncOp function, const Arguments &arguments, Role role);

  std::map<std::tuple<Operation *, Role, Arguments>, func::FuncOp> lifted;
};

/// Walks one cluster or function, keeping the current value of each variable.
class Promoter {
public:
  /// Finds the uses in `block`, which is to be promoted.
  Promoter(Block &block, LiftedFunctions &functions);

  /// The uses of the variables from outside the block.
  const VariableUses &outerUses() const { return outer; }

  /// Has a variable lifted. `value` may be null if the block does not need it.
  void lift(Value handle, TensorType type, Value value);
  void run();
  Value valueOf(Value handle) const { return variables.at(handle).value; }
  SmallVector<Value> valuesOf(ArrayRef<Value> handles);

private:
  struct Variable {
    TensorType type;
    Value value;
  };
  Variable *find(Value handle);
  SmallVector<Type> typesOf(ArrayRef<Value> handles);
  void setValues(ArrayRef<Value> handles, ValueRange values);

  void promote(Block &block);
  void promote(Operation *op);
  void promoteBranches(Operation *op, ArrayRef<Value> written);
  void promoteLoop(Operation *loop, ArrayRef<Value> written);
  void promoteFunctional(Operation *op, const VariableUses &used);
  void replaceFunctional(Operation *op, ValueRange operands,
                         const LiftedFunctions::Arguments &arguments);
  /// Promotes a region, and gives the values that `handles` have at its end.
  SmallVector<Value> promoteRegion(Region &region, ArrayRef<Value> handles,
                                   ValueRange onEntry);
  bool conditionWrites(Operation *loop);

  Block &block;
  LiftedFunctions &functions;
  ScopeUses scope;
  VariableUses outer;
  DenseMap<Value, Variable> variables;
};

/// Erases the identities of handles, and the anonymous variables, that
/// promotion has left unused in `block`.
void eraseUnusedHandles(Block &block);

} // namespace statelift
