#include "Transforms/Lifting/HandleResolver.h"

#include "Dialect/Executor/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/FakeParam.h"
#include "Transforms/Lifting/Refusals.h"
#include "Transforms/Utils/Rewriting.h"

namespace statelift {
namespace {

/// Whether `op` passes values on through the terminators of its regions.
bool carriesValues(Operation *op) {
  return yieldsThrough(op) || isa<tf::WhileRegionOp>(op);
}

/// Returns the ops inside `scope`, each after the ops that it contains.
SmallVector<Operation *> opsIn(Operation *scope) {
  SmallVector<Operation *> ops;
  scope->walk([&](Operation *op) { ops.push_back(op); });
  ops.pop_back();
  return ops;
}

/// Whether `value` is a handle whose variable is chosen at run time.
bool isChosen(Value value, const HandleFlow &flow) {
  return tf::isHandle(value) && flow.originsOf(value).size() > 1;
}

LogicalResult refuseChosenResult(Operation *scope, Value returned,
                                 const HandleFlow &flow) {
  InFlightDiagnostic error = refuseToLift(
      scope->emitOpError("returns a handle that is chosen at run time; access "
                         "the variable inside instead"));
  for (Value origin : flow.originsOf(returned))
    error.attachNote(origin.getLoc()) << "it may be this handle";
  return error;
}

/// Replaces each handle that is chosen at run time by an int32 selector, which
/// holds the number of the chosen variable.
class Selectors {
public:
  explicit Selectors(const HandleFlow &flow) : flow(flow) {}

  void rewrite(ArrayRef<Operation *> ops) {
    SmallVector<Value> chosen;
    for (Operation *op : ops) {
      llvm::append_range(chosen, op->getResults());
      for (Region &region : op->getRegions())
        llvm::append_range(chosen, region.getArguments());
    }
    llvm::erase_if(chosen, [&](Value value) { return !isChosen(value, flow); });
    for (Value value : chosen) {
      choices[value] = flow.originsOf(value);
      value.setType(
          RankedTensorType::get({}, IntegerType::get(value.getContext(), 32)));
    }
    if (chosen.empty())
      return;
    for (Operation *op : ops)
      if (carriesValues(op))
        replaceIncomingHandles(op);
    for (Operation *op : ops)
      if (!carriesValues(op) && !op->hasTrait<OpTrait::IsTerminator>() &&
          !tf::isIdentity(op))
        branchOnChoices(op);
  }

private:
  Value numberOf(OpBuilder &builder, Value origin) {
    auto number = numbers.try_emplace(origin, numbers.size()).first->second;
    return tf::scalar(builder, origin.getLoc(),
                      builder.getI32IntegerAttr(number));
  }

  /// Replaces each handle that flows into a selector result of `op` by the
  /// number of its variable.
  void replaceIncomingHandles(Operation *op) {
    SmallVector<Operation *> sources;
    for (Region &region : op->getRegions().drop_front(tf::isLoop(op)))
      sources.push_back(&region.front().back());
    if (tf::isLoop(op))
      sources.push_back(op);
    for (Operation *source : sources) {
      OpBuilder builder(source);
      for (auto [use, result] :
           llvm::zip(source->getOpOperands(), op->getResults()))
        if (choices.contains(result) && tf::isHandle(use.get()))
          use.set(numberOf(builder, tf::stripIdentities(use.get())));
    }
  }

  /// Replaces `op`, if it takes a selector, by branches on that selector, with
  /// a copy of the op for each variable that may be selected.
  void branchOnChoices(Operation *op) {
    auto *use = llvm::find_if(op->getOpOperands(), [&](OpOperand &operand) {
      return choices.contains(operand.get());
    });
    if (use == op->getOpOperands().end())
      return;
    Value selector = use->get();
    Location loc = op->getLoc();
    auto bind = [&](Operation *copy, Value origin) {
      copy->replaceUsesOfWith(selector, origin);
      branchOnChoices(copy);
    };
    SmallVector<Value, 1> origins = choices[selector];
    for (Value origin : ArrayRef(origins).drop_back()) {
      OpBuilder builder(op);
      Value matches = tf::create(builder, loc, "Equal",
                                 {selector, numberOf(builder, origin)},
                                 RankedTensorType::get({}, builder.getI1Type()))
                          ->getResult(0);
      auto branch = tf::IfRegionOp::create(builder, loc, op->getResultTypes(),
                                           matches, false, nullptr, nullptr);
      op->replaceAllUsesWith(branch);
      builder.createBlock(&branch.getThenBranch());
      Operation *copy = builder.clone(*op);
      tf::YieldOp::create(builder, loc, copy->getResults());
      builder.createBlock(&branch.getElseBranch());
      op->moveBefore(tf::YieldOp::create(builder, loc, op->getResults()));
      bind(copy, origin);
    }
    bind(op, origins.back());
  }

  const HandleFlow &flow;
  DenseMap<Value, SmallVector<Value, 1>> choices;
  DenseMap<Value, int32_t> numbers;
};

/// Replaces each handle that can only be one variable by that variable's
/// origin.
void forwardOrigins(ArrayRef<Operation *> ops, const HandleFlow &flow) {
  auto forward = [&](ValueRange values) {
    for (Value value : values)
      if (auto origins = flow.originsOf(value);
          origins.size() == 1 && origins[0] != value)
        replaceCompatible(value, origins[0]);
  };
  for (Operation *op : ops) {
    forward(op->getResults());
    if (isa<tf::WhileRegionOp>(op)) {
      dropPassthrough(op);
      for (Region &region : op->getRegions())
        forward(region.getArguments());
    }
  }
}

/// Erases an identity. Those of plain tensors go too, since they would hide
/// that a read returns the value of an earlier assignment.
void eraseIdentity(Operation *op) {
  for (auto [result, operand] : llvm::zip(op->getResults(), op->getOperands()))
    if (result.getType() == operand.getType())
      result.replaceAllUsesWith(operand);
  if (op->use_empty())
    op->erase();
}

} // namespace

bool isSequential(Operation *scope) {
  return scope->getRegion(0).hasOneBlock() &&
         !scope->walk([](executor::GraphOp) { return WalkResult::interrupt(); })
              .wasInterrupted();
}

/// Refuses a region op that may yield a handle which its regions make.
LogicalResult
HandleResolver::checkYieldedHandles(Operation *op,
                                    const HandleFlow &flow) const {
  for (auto [index, result] : llvm::enumerate(op->getResults())) {
    SmallVector<Value, 1> origins = flow.originsOf(result);
    const Value *inner = llvm::find_if(origins, [&](Value origin) {
      return op->isAncestor(origin.getParentRegion()->getParentOp());
    });
    if (inner == origins.end())
      continue;
    InFlightDiagnostic error = refuseToLift(op->emitOpError("Result #"))
                               << index;
    if (tf::isLoop(op))
      error << " is not tied to arg #" << index << " of the body: it";
    error << " may be a handle that is made inside; make it outside";
    if (explains)
      error.attachNote(inner->getLoc()) << "the handle is made here";
    return error;
  }
  return success();
}

/// Refuses a functional op whose callee may return a handle that it makes.
LogicalResult HandleResolver::checkReturnedHandles(Operation *op) {
  for (func::FuncOp callee :
       ArrayRef(calls.calleesOf(op)).drop_front(tf::isLoop(op)).vec())
    for (auto [index, returned] : llvm::enumerate(callees.of(callee)))
      if (returned.isNew && tf::isHandle(op->getResult(index)))
        return refuseNewHandle(op, callee, index);
  return success();
}

LogicalResult HandleResolver::refuseNewHandle(Operation *op,
                                              func::FuncOp callee,
                                              unsigned index) {
  InFlightDiagnostic error =
      refuseToLift(tf::isCall(op) ? callee.emitError() : op->emitOpError());
  if (tf::isCall(op))
    error << "unsupported function call: resource return value does not alias "
             "an input. Make the handle in the caller, and pass it in";
  else
    error << "result #" << index
          << " not tied to function argument for branch @" << callee.getName()
          << "; make the handle outside, and pass it in";
  if (!explains)
    return error;
  if (tf::isCall(op))
    error.attachNote(op->getLoc()) << "the function is called here";
  if (callee.getBody().hasOneBlock())
    for (Value origin : HandleFlow(callee, callees)
                            .originsOf(tf::yieldedBy(callee.getBody())[index]))
      if (origin.getDefiningOp())
        error.attachNote(origin.getLoc()) << "the handle is made here";
  return error;
}

/// Inlines the functions that take or return a handle chosen at run time, so
/// that only region ops have to carry selectors. Returns the flow of handles
/// after that.
FailureOr<HandleFlow> HandleResolver::expandChoosingCalls(Operation *scope) {
  while (true) {
    HandleFlow flow(scope, callees);
    auto chosen = [&](Value value) { return isChosen(value, flow); };
    SmallVector<Operation *> choosing;
    for (Operation *op : opsIn(scope)) {
      if (carriesValues(op) && tf::givesHandles(op) &&
          failed(checkYieldedHandles(op, flow)))
        return failure();
      if (!tf::isFunctional(op) ||
          (!tf::takesHandles(op) && !tf::givesHandles(op)))
        continue;
      if (failed(refuseRecursion(op, calls)) ||
          failed(checkReturnedHandles(op)))
        return failure();
      if (llvm::any_of(op->getOperands(), chosen) ||
          llvm::any_of(op->getResults(), chosen))
        choosing.push_back(op);
    }
    if (choosing.empty())
      return flow;
    for (Operation *op : choosing)
      if (failed(inliner.expand(op)))
        return failure();
  }
}

/// Resolves the functions that `op` runs. A function that is passed one
/// variable in several arguments is first replaced by a copy that uses only the
/// first of them.
LogicalResult HandleResolver::resolveCallees(Operation *op) {
  DenseMap<Value, unsigned> firstIndex;
  std::vector<unsigned> pattern;
  for (auto [index, input] : llvm::enumerate(tf::inputsOf(op)))
    pattern.push_back(
        tf::isHandle(input)
            ? firstIndex.try_emplace(tf::stripIdentities(input), index)
                  .first->second
            : index);

  SmallVector<func::FuncOp, 2> functions = calls.calleesOf(op);
  for (func::FuncOp &function : functions) {
    if (!function.isExternal() &&
        !llvm::equal(pattern, llvm::seq<unsigned>(pattern.size()))) {
      func::FuncOp &copy = specialized[{function, pattern}];
      if (!copy) {
        copy = calls.clone(function, "_aliased");
        calls.retain(copy);
        for (auto [index, first] : llvm::enumerate(pattern))
          if (index != first)
            replaceCompatible(copy.getArgument(index), copy.getArgument(first));
      }
      function = copy;
    }
    if (resolved.insert(function).second && failed(resolve(function)))
      return failure();
  }
  calls.redirect(op, functions);
  return success();
}

LogicalResult HandleResolver::resolve(Operation *scope) {
  if (!isSequential(scope))
    return success();
  FailureOr<HandleFlow> flow = expandChoosingCalls(scope);
  if (failed(flow))
    return failure();
  for (Value returned : tf::yieldedBy(scope->getRegion(0)))
    if (isChosen(returned, *flow))
      return refuseChosenResult(scope, returned, *flow);

  SmallVector<Operation *> ops = opsIn(scope);
  forwardOrigins(ops, *flow);
  Selectors(*flow).rewrite(ops);
  for (Operation *op : opsIn(scope)) {
    if (tf::isIdentity(op)) {
      eraseIdentity(op);
    } else if (carriesValues(op)) {
      BitVector handles;
      for (Value result : op->getResults())
        handles.push_back(tf::isHandle(result));
      eraseResults(op, handles);
    } else if (tf::isFunctional(op) && tf::takesHandles(op) &&
               failed(resolveCallees(op))) {
      return failure();
    }
  }
  // No branch gives a handle any more, so nothing needs a stand-in for one.
  for (Operation *op : opsIn(scope))
    if (op->use_empty() && llvm::any_of(op->getResults(), tf::isFakeParam))
      op->erase();
  return success();
}

} // namespace statelift
