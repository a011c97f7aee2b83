// StableHLO cannot raise, so an exported function keeps running after a failed
// check, and must then do no harm. The checks become one int32 value, the
// error. It is 0 until a check fails, and from then on identifies that check.
//
// 1. Rotate each loop whose condition has checks, since a condition can yield
//    nothing but its predicate.
// 2. Move the ops that the checks need to the front, so that the error is final
//    before the other ops run.
// 3. Thread the error through the ops in order, and end each loop once it is
//    set.
// 4. Make each result, after a failure, the variable's old value or NaN.

#include "Dialect/Statelift/Ops.h"
#include "Evaluator/Evaluator.h"
#include "Export/Donors.h"
#include "Export/Passes.h"
#include "Export/ValueSources.h"
#include "Lowering/Builder/Builder.h"
#include "Transforms/Passes.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/IRMapping.h"

namespace statelift {
namespace {

using namespace lowering;

template <typename Root>
bool hasChecks(Root &root) {
  return root.walk([](CheckOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

void append(Operation &terminator, Value value) {
  terminator.insertOperands(terminator.getNumOperands(), value);
}

/// Adds a carried value to the loop, and returns the new loop. The caller must
/// make the body yield that value.
hlo::WhileOp carryAlso(hlo::WhileOp loop, Value initial) {
  loop = cast<hlo::WhileOp>(extend(loop, initial, initial.getType()));
  for (Region &region : loop->getRegions())
    region.addArgument(initial.getType(), loop.getLoc());
  return loop;
}

/// Rotates the loop, so that its predicate is computed before it and at the end
/// of its body, and is then carried.
void rotate(hlo::WhileOp loop) {
  Block &condition = loop.getCond().front();
  auto testBefore = [&](Operation *place) {
    OpBuilder builder(place);
    IRMapping mapping;
    mapping.map(condition.getArguments(), place->getOperands());
    for (Operation &op : condition.without_terminator())
      builder.clone(op, mapping);
    return mapping.lookupOrDefault(condition.back().getOperand(0));
  };
  Operation &yield = loop.getBody().front().back();
  Value first = testBefore(loop);
  append(yield, testBefore(&yield));
  loop = carryAlso(loop, first);
  condition.back().setOperand(0, condition.getArguments().back());
  while (Operation *unused = condition.back().getPrevNode())
    unused->erase();
}

/// Moves the ops that no check needs after all the others, and returns them.
DenseSet<Operation *> putChecksFirst(Block &body) {
  DenseSet<Operation *> needed, rest;
  Operation *firstOfRest = &body.back();
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(
           llvm::reverse(body.without_terminator())))) {
    if (needed.contains(op) || hasChecks(*op)) {
      for (Value input : inputsAndCapturesOf(op))
        needed.insert(input.getDefiningOp());
      continue;
    }
    op->moveBefore(std::exchange(firstOfRest, op));
    op->walk([&](Operation *inner) { rest.insert(inner); });
  }
  return rest;
}

/// A check of a tensor uses one reduction to find both whether any element
/// fails and the witnesses at such an element. If `value` is a result of that
/// reduction, returns the matching input. Otherwise returns `value`.
Value beforeReduction(CheckOp check, Value value) {
  auto reduction = check.getCondition().getDefiningOp<hlo::ReduceOp>();
  if (!reduction || reduction.getNumResults() == 1 ||
      !llvm::all_of(reduction->getUsers(), llvm::IsaPred<CheckOp>) ||
      value.getDefiningOp() != reduction)
    return value;
  return reduction.getInputs()[cast<OpResult>(value).getResultNumber()];
}

/// Returns the check's message, with `?` for each witness that is not a
/// constant.
std::string messageOf(CheckOp check) {
  Tensors witnesses;
  for (Value witness : check.getWitnesses()) {
    DenseElementsAttr known =
        hlo::constantOf(stripBroadcasts(beforeReduction(check, witness)));
    witnesses.push_back(known && known.isSplat() ? toTensor(known) : Tensor());
  }
  return checkFailure(check.getMessage(), witnesses);
}

/// Replaces checks by the computation of the error.
class ErrorThreader {
public:
  explicit ErrorThreader(Emitter &emit) : emit(emit) {}

  /// Returns the error at the end of `block`, and leaves the insertion point
  /// there.
  Expr thread(Block &block, Expr error) {
    for (Operation &op :
         llvm::make_early_inc_range(block.without_terminator())) {
      emit.builder.setInsertionPoint(&op);
      if (auto check = dyn_cast<CheckOp>(op))
        error = threadCheck(check, error);
      else if (auto loop = dyn_cast<hlo::WhileOp>(op))
        error = threadLoop(loop, error);
      else if (isRegionControlFlow(&op))
        error = threadBranches(&op, error);
    }
    emit.builder.setInsertionPoint(&block.back());
    return error;
  }

  std::vector<std::string> messages;

private:
  Expr threadCheck(CheckOp check, const Expr &error) {
    auto [entry, isNew] =
        codes.try_emplace(messageOf(check), std::ssize(messages) + 1);
    if (isNew)
      messages.push_back(entry->first().str());
    Expr holds(emit, beforeReduction(check, check.getCondition()));
    Expr next = select(reduceMin(holds, allAxes(holds)) | (error != 0), error,
                       entry->second);
    check.erase();
    return next;
  }

  Expr threadLoop(hlo::WhileOp loop, const Expr &error) {
    if (!hasChecks(*loop)) {
      stopUnlessZero(loop, error);
      return error;
    }
    loop = carryAlso(loop, error.value());
    stopUnlessZero(loop, Expr(emit, loop.getCond().getArguments().back()));
    Block &body = loop.getBody().front();
    append(body.back(), thread(body, zeroIn(body)).value());
    return {emit, loop.getResults().back()};
  }

  /// Returns the error at the start of a loop's body. That is zero, since an
  /// iteration starts only if nothing has failed.
  Expr zeroIn(Block &body) {
    emit.builder.setInsertionPointToStart(&body);
    return emit.scalar(0.0, DType::Int32);
  }

  void stopUnlessZero(hlo::WhileOp loop, const Expr &error) {
    // The condition is left alone if possible, so that XLA can still find the
    // trip count.
    if (DenseElementsAttr known = hlo::constantOf(error.value());
        known && known.getSplatValue<APInt>().isZero())
      return;
    Operation &test = loop.getCond().front().back();
    emit.builder.setInsertionPoint(&test);
    test.setOperand(0, (Expr(emit, test.getOperand(0)) & (error == 0)).value());
  }

  Expr threadBranches(Operation *branches, const Expr &error) {
    bool mayFail = hasChecks(*branches);
    for (Region &branch : branches->getRegions()) {
      Expr after = thread(branch.front(), error);
      if (mayFail)
        append(branch.front().back(), after.value());
    }
    if (!mayFail)
      return error;
    return {emit,
            extend(branches, {}, error.value().getType())->getResults().back()};
  }

  Emitter &emit;
  StringMap<int64_t> codes;
};

/// Makes a variable keep its old value unless `passed` is true.
class Rollback {
public:
  /// `afterChecks` are the ops that `passed` does not depend on.
  Rollback(Emitter &emit, Expr passed, DenseSet<Operation *> afterChecks)
      : emit(emit), passed(passed), afterChecks(std::move(afterChecks)) {}

  Value apply(Value old, Value updated) {
    SetVector<Operation *> writes;
    if (!findPartialWrites(old, updated, writes))
      return emit.pack(select(passed, emit.unpack(updated), emit.unpack(old)));
    OpBuilder::InsertionGuard guard(emit.builder);
    for (Operation *write : writes)
      skipOnFailure(write);
    return updated;
  }

private:
  /// Whether `updated` equals `old` if a check has failed and some partial
  /// writes are skipped. Adds those writes to `writes`.
  bool findPartialWrites(Value old, Value updated,
                         SetVector<Operation *> &writes) const {
    SetVector<Value> versions;
    versions.insert(updated);
    for (size_t next = 0; next != versions.size(); ++next) {
      if (versions[next] == old)
        continue;
      Operation *op = versions[next].getDefiningOp();
      SmallVector<OpOperand *> sources = bufferSourcesOf(versions[next]);
      if (!afterChecks.contains(op) || sources.empty())
        return false;
      if (isPartialWrite(op))
        writes.insert(op);
      // A loop after a failed check runs no iteration, so only its initial
      // value counts.
      for (OpOperand *source : sources)
        if (!isa<hlo::WhileOp>(op) || source->getOwner() == op)
          versions.insert(source->get());
    }
    return true;
  }

  void skipOnFailure(Operation *write) {
    emit.builder.setInsertionPoint(write);
    Expr target(emit, write->getOperand(0));
    Expr second(emit, write->getOperand(1));
    // A scatter skips the index -1. A slice update writes back the elements
    // that are already there.
    if (isa<hlo::ScatterOp>(write))
      return write->setOperand(1, select(passed, second, -1).value());
    Expr present = emit.make<hlo::DynamicSliceOp>(
        target.dtype(), {}, target.value(), write->getOperands().drop_front(2),
        second.sizes());
    write->setOperand(1, select(passed, second, present).value());
  }

  Emitter &emit;
  Expr passed;
  DenseSet<Operation *> afterChecks;
};

Value nanUnless(const Expr &passed, Value output) {
  Emitter &emit = passed.emitter();
  if (!isFloat(partOf(dtypeOf(output))))
    return output;
  return emit.pack(mapParts(emit.unpack(output), [&](Expr part) {
    return select(passed, part, kNaN);
  }));
}

} // namespace

std::vector<std::string> reportChecks(func::FuncOp function, Value earlier) {
  if (!earlier && !hasChecks(function))
    return {};
  function.walk([](hlo::WhileOp loop) {
    if (hasChecks(loop.getCond()))
      rotate(loop);
  });
  Block &body = function.front();
  DenseSet<Operation *> afterChecks = putChecksFirst(body);

  Emitter emit(body);
  emit.builder.setInsertionPointToStart(&body);
  ErrorThreader threader(emit);
  Expr error = threader.thread(body, earlier ? Expr(emit, earlier)
                                             : emit.scalar(0.0, DType::Int32));
  emit.builder.setInsertionPointAfterValue(error.value());
  Expr passed = error == 0;

  Operation &terminator = body.back();
  emit.builder.setInsertionPoint(&terminator);
  Rollback rollback(emit, passed, std::move(afterChecks));
  for (auto [result, old] :
       llvm::zip(terminator.getOpOperands(), donorsOf(function)))
    result.set(old ? rollback.apply(old, result.get())
                   : nanUnless(passed, result.get()));
  append(terminator, error.value());
  function.setFunctionType(emit.builder.getFunctionType(
      body.getArgumentTypes(), terminator.getOperandTypes()));
  prune(function);
  return std::move(threader.messages);
}

} // namespace statelift
