#include "Analysis/HandleFlow.h"
#include "Catalog/OpTraits.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/OpView.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {

#define GEN_PASS_DEF_DECOMPOSERESOURCEOPS
#include "Transforms/Passes.h.inc"

namespace {

/// Returns the type of an operand or result that has the dtype of the op's
/// variables. TensorFlow names that dtype `T` or `dtype` in an op's signature.
Type typeLikeVariables(Operation *op) {
  for (auto [port, operand] :
       llvm::zip(tf::lookupOp(tf::opName(op))->inputs, op->getOperands()))
    if (!tf::isHandle(operand) && (port.type == "T" || port.type == "dtype"))
      return operand.getType();
  return op->getNumResults() ? op->getResults().back().getType()
                             : op->getOperands().back().getType();
}

/// Returns the dtype of a variable that `op` accesses, as an unranked type.
Type valueType(Operation *op, Value handle, const HandleFlow &flow) {
  Type held = tf::heldType(flow.originsOf(handle).front().getType());
  return UnrankedTensorType::get(
      getElementTypeOrSelf(held ? held : typeLikeVariables(op)));
}

void decompose(Operation *op, ArrayRef<Type> valueTypes) {
  OpBuilder builder(op);
  Location loc = op->getLoc();
  SmallVector<Value> handles;
  SmallVector<Value> operands(op->getOperands());
  for (Value &operand : operands)
    if (tf::isHandle(operand)) {
      Type type = valueTypes[handles.size()];
      handles.push_back(operand);
      operand = tf::ReadVariableOp::create(builder, loc, type, operand);
    }
  SmallVector<Type> types(op->getResultTypes());
  if (!hasTrait(tf::opName(op), tf::Trait::OnlyReadsResources))
    types.append(valueTypes.begin(), valueTypes.end());
  ResultRange results =
      tf::create(builder, loc, (tf::opName(op) + tf::kOnValues).str(), operands,
                 types, op->getAttrs())
          ->getResults();
  for (auto [handle, value] :
       llvm::zip(handles, results.drop_front(op->getNumResults())))
    tf::AssignVariableOp::create(builder, loc, handle, value);
  op->replaceAllUsesWith(results.take_front(op->getNumResults()));
  op->erase();
}

/// Turns an assignment's `validate_shape` into a tf.EnsureShape, since lifting
/// will remove the assignment.
void splitOffShapeCheck(tf::AssignVariableOp assign, const HandleFlow &flow) {
  auto declared = llvm::map_to_vector(
      flow.originsOf(assign.getResource()),
      [](Value origin) { return tf::heldType(origin.getType()); });
  if (declared.empty() || !llvm::all_equal(declared))
    return;
  TensorType type = declared.front();
  Value value = assign.getValue();
  if (!type || !type.hasStaticShape() || tf::isVariant(type) ||
      type == value.getType())
    return;
  OpBuilder builder(assign);
  assign.getValueMutable().set(tf::create(builder, assign.getLoc(),
                                          "EnsureShape", value, value.getType(),
                                          {{"shape", tf::shapeAttrOf(type)}})
                                   ->getResult(0));
  assign.setValidateShape(false);
}

bool isAlwaysInitialized(Value handle, const HandleFlow &flow) {
  return llvm::all_of(flow.originsOf(handle), [](Value origin) {
    return origin.getDefiningOp() &&
           origin.getDefiningOp()->hasAttr(kInitialized);
  });
}

struct DecomposeResourceOps
    : impl::DecomposeResourceOpsBase<DecomposeResourceOps> {
  void runOnOperation() override {
    CallGraph calls(getOperation());
    CalleeFlows callees(calls);
    for (func::FuncOp function : calls.calleesFirst()) {
      HandleFlow flow(function, callees);
      function.walk([&](Operation *op) { visit(op, flow); });
    }
  }

  static void visit(Operation *op, const HandleFlow &flow) {
    if (auto query = dyn_cast<tf::VarIsInitializedOp>(op)) {
      if (isAlwaysInitialized(query.getResource(), flow))
        replaceWithTrue(query);
      return;
    }
    if (auto assign = dyn_cast<tf::AssignVariableOp>(op)) {
      if (assign.getValidateShape().value_or(false))
        splitOffShapeCheck(assign, flow);
      return;
    }
    if (!tf::takesHandles(op) || !hasRuleOnValues(tf::opName(op)))
      return;
    SmallVector<Type> valueTypes;
    for (Value operand : op->getOperands())
      if (tf::isHandle(operand))
        valueTypes.push_back(valueType(op, operand, flow));
    decompose(op, valueTypes);
  }
};

} // namespace
} // namespace statelift
