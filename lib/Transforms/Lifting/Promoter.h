// The last step of lifting: turning variables into values.
#pragma once

#include "Transforms/Lifting/LiftedFunctions.h"

namespace statelift {

/// Returns the type in which branches and loops carry a variable's value.
TensorType carriedType(Value handle, const VariableUse &use);

/// Walks one cluster or function in order, and tracks the current value of each
/// variable. A read is replaced by that value, and an assignment sets it.
class Promoter {
public:
  /// Finds the uses in `block`, which is to be promoted.
  Promoter(Block &block, LiftedFunctions &functions);

  /// The uses of the variables from outside the block.
  const VariableUses &outerUses() const { return outer; }

  /// Marks a variable for promotion, with its `value` on entry. That may be
  /// null if the block never needs it.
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
  /// Promotes a region in which `handles` start with the values `onEntry`.
  /// Returns their values at its end.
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
