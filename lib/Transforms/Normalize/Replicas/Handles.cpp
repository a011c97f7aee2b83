#include "Transforms/Normalize/Replicas/Handles.h"

#include "Dialect/TF/Ops.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

tf::VarHandleOp namedVariableOf(Value value) {
  auto handle = tf::stripIdentities(value).getDefiningOp<tf::VarHandleOp>();
  return handle && !handle.isAnonymous() && handle.getSharedNameAttr()
             ? handle
             : nullptr;
}

/// Returns a key that is equal for handles to one variable, and for copies of
/// one value.
const void *identityOf(Value value) {
  if (tf::VarHandleOp handle = namedVariableOf(value))
    return handle.getSharedNameAttr().getAsOpaquePointer();
  return tf::stripIdentities(value).getAsOpaquePointer();
}

bool areAllOne(ValueRange values) {
  return llvm::all_equal(llvm::map_range(values, identityOf));
}

/// Whether a branch or a loop decides what the handle refers to.
bool isChosenAtRunTime(Value handle) {
  Operation *source = handle.getDefiningOp();
  return isRegionControlFlow(source ? source
                                    : handle.getParentBlock()->getParentOp());
}

LogicalResult refuseChosenHandle(Operation *op) {
  return op->emitError("replicas cannot use a variable that a branch or a loop "
                       "chooses; use each variable inside its own branch");
}

/// Refuses a variable that belongs to one replica, and that another can reach.
LogicalResult requireOneOwner(device::ReplicateOp replicate,
                              const DenseMap<const void *, Value> &shared) {
  DenseMap<const void *, size_t> owners;
  for (BlockArgument argument : replicate.getBody().getArguments()) {
    if (!tf::isHandle(argument) || argument.use_empty())
      continue;
    for (auto [replica, handle] :
         llvm::enumerate(replicate.valuesOf(argument))) {
      if (isChosenAtRunTime(tf::stripIdentities(handle)))
        return refuseChosenHandle(replicate);
      const void *variable = identityOf(handle);
      if (shared.contains(variable) ||
          owners.try_emplace(variable, replica).first->second != replica)
        return replicate.emitError(
            "a variable is shared by only some of the replicas; give each "
            "replica its own, or all of them the same");
    }
  }
  return success();
}

} // namespace

bool joinsHandles(Operation *op) {
  return tf::opName(op).starts_with("TPUPartitionedInput") &&
         op->getNumOperands() > 0 && op->getNumResults() == 1 &&
         tf::givesHandles(op);
}

LogicalResult forwardJoinedHandle(Operation *op) {
  auto axis = op->getAttrOfType<IntegerAttr>("partition_dim");
  auto counts = op->getAttrOfType<ArrayAttr>("partition_dims");
  bool isWhole =
      (axis && axis.getValue().isAllOnes()) || (counts && counts.empty());
  if (!isWhole || !areAllOne(op->getOperands()))
    return op->emitError("a variable that is spread over several variables, "
                         "one for each core, cannot be compiled; save the "
                         "model with whole variables");
  replaceCompatible(op->getResult(0), op->getOperand(0));
  op->erase();
  return success();
}

LogicalResult unifyHandles(device::ReplicateOp replicate) {
  for (BlockArgument argument : replicate.getBody().getArguments())
    if (OperandRange values = replicate.valuesOf(argument); areAllOne(values))
      replaceCompatible(argument, values[0]);

  OpBuilder builder(replicate);
  DenseMap<const void *, Value> shared;
  WalkResult walk = replicate.getBody().walk([&](Operation *op) {
    bool onlyForwards = isRegionControlFlow(op) || tf::isIdentity(op) ||
                        op->hasTrait<OpTrait::IsTerminator>();
    for (OpOperand &operand : op->getOpOperands()) {
      if (!tf::isHandle(operand.get()))
        continue;
      Value source = tf::stripIdentities(operand.get());
      if (!onlyForwards && isChosenAtRunTime(source))
        return WalkResult(refuseChosenHandle(op));
      Value &handle = shared[identityOf(source)];
      if (!handle)
        handle = namedVariableOf(source)
                     ? builder.clone(*source.getDefiningOp())->getResult(0)
                     : source;
      operand.set(handle);
    }
    return WalkResult::advance();
  });
  return walk.wasInterrupted() ? failure() : requireOneOwner(replicate, shared);
}

} // namespace statelift
