#include "Dialect/TF/ControlFlow.h"

#include "llvm/ADT/TypeSwitch.h"

namespace statelift::tf {
namespace {

/// Returns the names of the attributes that each hold one callee. A Case has a
/// list instead.
SmallVector<StringRef, 2> calleeAttributes(Operation *op) {
  if (isa<IfOp>(op))
    return {"then_branch", "else_branch"};
  if (isa<WhileOp>(op))
    return {"cond", "body"};
  return {isa<func::CallOp>(op) ? "callee" : "f"};
}

/// If the types are those of a function, `callee` is that function.
LogicalResult verifyFit(Operation *op, const Twine &what, TypeRange actual,
                        TypeRange expected, Operation *callee = nullptr) {
  auto report = [&] {
    InFlightDiagnostic error = op->emitOpError();
    if (callee)
      error.attachNote(callee->getLoc()) << "the function is declared here";
    return error;
  };
  if (actual.size() != expected.size())
    return report() << "needs " << expected.size() << " values as " << what
                    << ", but there are " << actual.size();
  for (auto [index, has, wants] : llvm::enumerate(actual, expected))
    if (!areCompatible(has, wants))
      return report() << "needs " << wants << " as #" << index << " of " << what
                      << ", but it is " << has;
  return success();
}

LogicalResult verifyBranches(Operation *op) {
  if (op->getNumRegions() == 0)
    return op->emitOpError("needs at least one branch");
  for (Region &branch : op->getRegions())
    if (failed(verifyFit(op, "a branch's arguments", branch.getArgumentTypes(),
                         {})) ||
        failed(verifyFit(op, "a branch's results", yieldedBy(branch).getTypes(),
                         op->getResultTypes())))
      return failure();
  return success();
}

/// A loop may change the shapes of its values, but not their element types.
LogicalResult verifyCarried(Operation *op, const Twine &what,
                            TypeRange carried) {
  auto unranked = [](TypeRange types) {
    return llvm::map_to_vector(types, [](Type type) -> Type {
      auto tensor = dyn_cast<TensorType>(type);
      return tensor ? UnrankedTensorType::get(tensor.getElementType()) : type;
    });
  };
  return verifyFit(op, what, unranked(carried),
                   unranked(op->getOperandTypes()));
}

LogicalResult verifyLoop(Operation *op, FunctionType cond, FunctionType body) {
  if (cond.getNumResults() != 1 || !isa<TensorType>(cond.getResult(0)) ||
      isHandle(cond.getResult(0)))
    return op->emitOpError("needs its condition to give one predicate");
  return success(
      succeeded(verifyCarried(op, "its results", op->getResultTypes())) &&
      succeeded(
          verifyCarried(op, "its condition's arguments", cond.getInputs())) &&
      succeeded(verifyCarried(op, "its body's arguments", body.getInputs())) &&
      succeeded(verifyCarried(op, "its body's results", body.getResults())));
}

} // namespace

bool isCall(Operation *op) {
  return isa<func::CallOp, PartitionedCallOp, StatefulPartitionedCallOp>(op);
}

bool isFunctional(Operation *op) {
  return isCall(op) || isa<IfOp, CaseOp, WhileOp>(op);
}

bool isLoop(Operation *op) { return isa<WhileOp, WhileRegionOp>(op); }

SmallVector<FlatSymbolRefAttr> calleesOf(Operation *op) {
  if (auto caseOp = dyn_cast<CaseOp>(op))
    return llvm::to_vector(
        caseOp.getBranches().getAsRange<FlatSymbolRefAttr>());
  return llvm::map_to_vector(calleeAttributes(op), [&](StringRef name) {
    return op->getAttrOfType<FlatSymbolRefAttr>(name);
  });
}

void setCallees(Operation *op, ArrayRef<FlatSymbolRefAttr> callees) {
  if (auto caseOp = dyn_cast<CaseOp>(op))
    return caseOp.setBranchesAttr(ArrayAttr::get(
        op->getContext(), llvm::to_vector_of<Attribute>(callees)));
  for (auto [name, callee] : llvm::zip_equal(calleeAttributes(op), callees))
    op->setAttr(name, callee);
}

OperandRange inputsOf(Operation *op) {
  return op->getOperands().drop_front(isa<IfOp, CaseOp>(op));
}

LogicalResult verifyCallees(Operation *op, SymbolTableCollection &symbols) {
  SmallVector<func::FuncOp> callees;
  for (FlatSymbolRefAttr name : calleesOf(op)) {
    callees.push_back(symbols.lookupNearestSymbolFrom<func::FuncOp>(op, name));
    if (!callees.back())
      return op->emitOpError() << "refers to an undefined function " << name;
  }
  if (isLoop(op))
    return verifyLoop(op, callees[0].getFunctionType(),
                      callees[1].getFunctionType());
  for (func::FuncOp callee : callees)
    if (failed(verifyFit(op, "the arguments of @" + callee.getName(),
                         callee.getArgumentTypes(), inputsOf(op).getTypes(),
                         callee)) ||
        failed(verifyFit(op, "the results of @" + callee.getName(),
                         callee.getResultTypes(), op->getResultTypes(),
                         callee)))
      return failure();
  return success();
}

LogicalResult IfRegionOp::verifyRegions() { return verifyBranches(*this); }
LogicalResult CaseRegionOp::verifyRegions() { return verifyBranches(*this); }

LogicalResult WhileRegionOp::verifyRegions() {
  OperandRange tested = yieldedBy(getCond());
  if (tested.size() > 1 &&
      !llvm::equal(tested.drop_front(), getCond().getArguments()))
    return emitOpError("may yield only the condition's own arguments after "
                       "the predicate");
  return verifyLoop(
      *this,
      FunctionType::get(getContext(), getCond().getArgumentTypes(),
                        tested.take_front(1).getTypes()),
      FunctionType::get(getContext(), getBody().getArgumentTypes(),
                        yieldedBy(getBody()).getTypes()));
}

} // namespace statelift::tf
