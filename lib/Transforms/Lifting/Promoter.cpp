#include "Transforms/Lifting/Promoter.h"

#include "Analysis/OpEffects.h"
#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {
namespace {

using Role = LiftedFunctions::Role;

/// Converts a resolved tf.While to its region form, whose regions capture the
/// handles in place of carrying them.
Operation *toCapturingForm(Operation *loop, CallGraph &calls) {
  loop = toRegionForm(loop, calls);
  calls.addUses(loop);
  BitVector handles;
  for (auto [index, operand] : llvm::enumerate(loop->getOperands())) {
    handles.push_back(tf::isHandle(operand));
    if (handles.back())
      for (Region &region : loop->getRegions())
        replaceCompatible(region.getArgument(index), operand);
  }
  return eraseResults(loop, handles);
}

/// A loop's condition has no results through which to pass what it writes. So
/// such a condition moves into the body:
///
///     go = true; while (go) { go = condition(); if (go) body(); }
Operation *moveConditionIntoBody(Operation *loop) {
  OpBuilder builder(loop);
  Location loc = loop->getLoc();
  SmallVector<Type> types(loop->getResultTypes());
  Value always = tf::scalar(builder, loc, builder.getBoolAttr(true));
  loop = extend(loop, always, always.getType());
  Region &cond = loop->getRegion(0);
  Region &body = loop->getRegion(1);

  Operation &yield = cond.front().back();
  builder.setInsertionPoint(&yield);
  Value go = tf::toPredicate(builder, yield.getOperand(0));
  SmallVector<Value> current(cond.getArguments());
  for (auto [type, value] : llvm::zip(types, current))
    if (type != value.getType())
      type = UnrankedTensorType::get(getElementTypeOrSelf(type));
  auto step =
      tf::IfRegionOp::create(builder, loc, types, go, false, nullptr, nullptr);
  yield.setOperands(step.getResults());
  yield.insertOperands(types.size(), go);

  step.getThenBranch().takeBody(body);
  Block &taken = step.getThenBranch().front();
  for (auto [argument, value] : llvm::zip(taken.getArguments(), current))
    replaceCompatible(argument, value);
  taken.eraseArguments(0, current.size());
  builder.createBlock(&step.getElseBranch());
  tf::YieldOp::create(builder, loc, current);

  body.takeBody(cond);
  body.addArgument(go.getType(), loc);
  Block *test = builder.createBlock(&cond, {}, body.getArgumentTypes(),
                                    SmallVector(body.getNumArguments(), loc));
  tf::YieldOp::create(builder, loc, test->getArguments().back());
  return loop;
}

} // namespace

TensorType carriedType(Value handle, const VariableUse &use) {
  TensorType held = tf::heldType(handle.getType());
  if (!use.type ||
      (held && !use.changesShape && tf::areCompatible(held, use.type)))
    return held;
  return UnrankedTensorType::get(use.type.getElementType());
}

void eraseUnusedHandles(Block &block) {
  block.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    auto variable = dyn_cast<tf::VarHandleOp>(op);
    if (op->use_empty() &&
        (variable ? variable.isAnonymous()
                  : tf::isIdentity(op) && tf::givesHandles(op)))
      op->erase();
  });
}

Promoter::Promoter(Block &block, LiftedFunctions &functions)
    : block(block), functions(functions),
      outer(functions.uses.ofBlock(block, scope)) {}

void Promoter::lift(Value handle, TensorType type, Value value) {
  variables[handle] = {type, value};
}

void Promoter::run() {
  for (const auto &[handle, use] : scope.locals)
    lift(handle, carriedType(handle, use), nullptr);
  promote(block);
}

Promoter::Variable *Promoter::find(Value handle) {
  auto found = variables.find(tf::stripIdentities(handle));
  return found == variables.end() ? nullptr : &found->second;
}

void Promoter::promote(Block &inner) {
  for (Operation &op : llvm::make_early_inc_range(inner))
    promote(&op);
}

void Promoter::promote(Operation *op) {
  if (isa<tf::ReadVariableOp, tf::AssignVariableOp, tf::VarIsInitializedOp>(
          op) ||
      destroysResource(op)) {
    Variable *variable = find(op->getOperand(0));
    if (!variable)
      return;
    if (isa<tf::VarIsInitializedOp>(op))
      return replaceWithTrue(op);
    if (auto assign = dyn_cast<tf::AssignVariableOp>(op))
      variable->value = assign.getValue();
    else if (auto read = dyn_cast<tf::ReadVariableOp>(op))
      replaceCompatible(read.getValue(), variable->value);
    return op->erase();
  }

  auto found = scope.ofOp.find(op);
  if (found == scope.ofOp.end())
    return;
  // The entry is removed, since a new op may be allocated at this op's address.
  VariableUses used = std::move(found->second);
  scope.ofOp.erase(found);
  if (tf::isLoop(op) && conditionWrites(op)) {
    op = moveConditionIntoBody(
        tf::isFunctional(op) ? toCapturingForm(op, functions.calls) : op);
    used = functions.uses.ofOp(op, scope);
    scope.ofOp.erase(op);
  }
  if (tf::isFunctional(op))
    return promoteFunctional(op, used);

  SmallVector<Value> written;
  for (const auto &[handle, use] : used)
    if (use.mayWrite && find(handle))
      written.push_back(handle);
  if (tf::isLoop(op))
    promoteLoop(op, written);
  else
    promoteBranches(op, written);
}

bool Promoter::conditionWrites(Operation *loop) {
  return llvm::any_of(functions.uses.ofPart(loop, 0, scope),
                      [&](const auto &entry) {
                        return entry.second.mayWrite && find(entry.first);
                      });
}

SmallVector<Value> Promoter::promoteRegion(Region &region,
                                           ArrayRef<Value> handles,
                                           ValueRange onEntry) {
  setValues(handles, onEntry);
  promote(region.front());
  return valuesOf(handles);
}

SmallVector<Value> Promoter::valuesOf(ArrayRef<Value> handles) {
  return llvm::map_to_vector(handles,
                             [&](Value handle) { return valueOf(handle); });
}

void Promoter::setValues(ArrayRef<Value> handles, ValueRange values) {
  for (auto [handle, value] : llvm::zip_equal(handles, values))
    variables[handle].value = value;
}

SmallVector<Type> Promoter::typesOf(ArrayRef<Value> handles) {
  return llvm::map_to_vector(
      handles, [&](Value handle) -> Type { return variables[handle].type; });
}

void Promoter::promoteBranches(Operation *op, ArrayRef<Value> written) {
  SmallVector<Value> before = valuesOf(written);
  for (Region &region : op->getRegions()) {
    SmallVector<Value> after = promoteRegion(region, written, before);
    region.front().back().insertOperands(op->getNumResults(), after);
  }
  if (!written.empty())
    setValues(written, extend(op, {}, typesOf(written))
                           ->getResults()
                           .take_back(written.size()));
}

void Promoter::promoteLoop(Operation *loop, ArrayRef<Value> written) {
  SmallVector<Value> before = valuesOf(written);
  SmallVector<Type> types = typesOf(written);
  SmallVector<Value> after;
  for (Region &region : loop->getRegions()) {
    for (Type type : types)
      region.addArgument(type, loop->getLoc());
    after = promoteRegion(region, written,
                          region.getArguments().take_back(written.size()));
  }
  loop->getRegion(1).front().back().insertOperands(loop->getNumResults(),
                                                   after);
  if (!written.empty())
    setValues(
        written,
        extend(loop, before, types)->getResults().take_back(written.size()));
}

void Promoter::promoteFunctional(Operation *op, const VariableUses &used) {
  OperandRange inputs = tf::inputsOf(op);
  SmallVector<Value> operands(op->getOperands().drop_back(inputs.size()));
  LiftedFunctions::Arguments arguments;
  DenseSet<Value> seen;
  for (Value input : inputs) {
    auto &argument = arguments.emplace_back();
    if (tf::isHandle(input)) {
      // Only the first of several arguments for one variable is in use.
      Value handle = tf::stripIdentities(input);
      const auto *use =
          seen.insert(handle).second ? used.find(handle) : used.end();
      if (use == used.end()) {
        argument.isPassed = false;
      } else if (Variable *variable = find(handle)) {
        argument = {true, use->second.needsValue, use->second.mayWrite,
                    variable->type};
        input = variable->value;
      }
    }
    if (argument.isPassed)
      operands.push_back(input);
  }
  if (llvm::all_of(arguments, [](const auto &argument) {
        return argument.isPassed && !argument.isLifted;
      }))
    return;

  SmallVector<func::FuncOp, 2> callees = functions.calls.calleesOf(op);
  for (auto [index, callee] : llvm::enumerate(callees))
    callee = functions.get(callee, arguments,
                           !tf::isLoop(op) ? Role::Callee
                           : index == 0    ? Role::LoopCondition
                                           : Role::LoopBody,
                           /*inPlace=*/!tf::isCall(op));
  functions.calls.redirect(op, callees);
  if (isa<func::CallOp>(op)) {
    OpBuilder builder(op);
    operands = tf::castTo(builder, operands, callees[0].getArgumentTypes());
  }
  replaceFunctional(op, operands, arguments);
}

/// Replaces `op` by an op whose operands and results match its lifted
/// functions.
void Promoter::replaceFunctional(Operation *op, ValueRange operands,
                                 const LiftedFunctions::Arguments &arguments) {
  SmallVector<Value> handles =
      llvm::map_to_vector(tf::inputsOf(op), tf::stripIdentities);
  auto shapes = op->getAttrOfType<ArrayAttr>("output_shapes");
  if (shapes && shapes.size() != op->getNumResults())
    shapes = nullptr;

  // For each new result, the old result or the variable that it stands for.
  SmallVector<Value> sources;
  SmallVector<Type> types;
  SmallVector<Attribute> newShapes;
  auto addVariable = [&](size_t index) {
    // A variable that is only read keeps the value that it has, which is in
    // scope wherever it is needed.
    sources.push_back(arguments[index].isWritten ? handles[index] : nullptr);
    types.push_back(arguments[index].type);
    newShapes.push_back(tf::shapeAttrOf(arguments[index].type));
  };
  for (auto [index, result] : llvm::enumerate(op->getResults())) {
    if (tf::isHandle(result) && !(tf::isLoop(op) && arguments[index].isPassed))
      continue;
    if (tf::isHandle(result) && arguments[index].isLifted) {
      addVariable(index);
    } else {
      sources.push_back(result);
      types.push_back(result.getType());
      newShapes.push_back(shapes ? shapes[index] : nullptr);
    }
  }
  for (auto [index, argument] : llvm::enumerate(arguments))
    if (!tf::isLoop(op) && argument.isWritten)
      addVariable(index);

  Operation *replacement = rebuild(op, operands, types);
  if (shapes)
    replacement->setAttr("output_shapes",
                         ArrayAttr::get(op->getContext(), newShapes));
  for (auto [source, result] : llvm::zip(sources, replacement->getResults())) {
    if (source && source.getDefiningOp() == op)
      source.replaceAllUsesWith(result);
    else if (source)
      variables[source].value = result;
  }
  op->erase();
}

} // namespace statelift
