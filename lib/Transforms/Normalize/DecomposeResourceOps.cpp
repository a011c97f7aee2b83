#include "Analysis/HandleFlow.h"
#include "Analysis/OpEffects.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/OpView.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {

#define GEN_PASS_DEF_DECOMPOSERESOURCEOPS
#include "Transforms/Passes.h.inc"

namespace {

/// What the op does to its variables, if it is one that we decompose.
Access variableAccess(StringRef name) {
  if (name == "ResourceGather" || name == "ResourceGatherNd" ||
      name == "VariableShape")
    return Access::Read;
  if (tf::drawsFromOwnStream(name))
    return Access::Write;
  for (StringRef family :
       {"AssignAddVariableOp", "AssignSubVariableOp", "ResourceApply",
        "ResourceSparseApply", "ResourceScatter", "ResourceStridedSliceAssign",
        "ResourceCountUpTo", "RngReadAndSkip"})
    if (name.starts_with(family) && !name.ends_with(tf::kOnValues))
      return Access::Write;
  return Access::None;
}

/// The dtype of a variable that `op` accesses, as a type with no shape.
Type valueType(Operation *op, Value handle, const HandleFlow &flow) {
  Type held = tf::heldType(flow.originsOf(handle).front().getType());
  // Failing that, the op's last operand or result has the variable's dtype. An
  // optimizer may end with a count of steps, and has it after its variables.
  if (!held && tf::opName(op).contains("Apply"))
    for (Value operand : llvm::reverse(op->getOperands()))
      held = tf::isHandle(operand) ? held : operand.getType();
  if (!held)
    held = op->getNumResults() ? op->getResults().back().getType()
                               : op->getOperands().back().getType();
  return UnrankedTensorType::get(getElementTypeOrSelf(held));
}

void decompose(Operation *op, Access access, ArrayRef<Type> valueTypes) {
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
  if (access == Access::Write)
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

/// Lifting takes assignments away, so the check that one asks for becomes an op
/// of its own.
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
    Access access = variableAccess(tf::opName(op));
    if (access == Access::None)
      return;
    SmallVector<Type> valueTypes;
    for (Value operand : op->getOperands())
      if (tf::isHandle(operand))
        valueTypes.push_back(valueType(op, operand, flow));
    if (!valueTypes.empty())
      decompose(op, access, valueTypes);
  }
};

} // namespace
} // namespace statelift
