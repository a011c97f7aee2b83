// The last step of lifting: turning variables into values.
#pragma once

#include "Transforms/Lifting/LiftedFunctions.h"

namespace statelift {

/// The type in which branches and loops carry a variable.
TensorType carriedType(Value handle, const VariableUse &use);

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
