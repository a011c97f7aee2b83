// Lowers branches and loops. Each value that they carry must have one layout,
// that is one set of static shapes, on all paths.

#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/FakeParam.h"
#include "Evaluator/SizeFolding.h"
#include "Lowering/FunctionLowering.h"
#include "Lowering/Proofs/LoopBounds.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/ScopeExit.h"

namespace statelift::lowering {
namespace {

using Values = std::vector<Lowered>;
using Form = Lowered::Form;

/// Each attempt can only make a loop's layouts more general, so few are needed.
constexpr int kMaxAttempts = 12;
/// The most memory to reserve for a list when only a bound on its loop's trip
/// count is known. The bound may be far above what any call needs, and the host
/// allocates only what is used, so a larger list is better there.
constexpr int64_t kMaxSpareBytes = 64 << 20;

SmallVector<Value> carryAll(Emitter &emit, ArrayRef<Lowered> values,
                            ArrayRef<Lowered> layouts) {
  SmallVector<Value> carried;
  for (auto [value, layout] : llvm::zip(values, layouts))
    carried.append(parts(carry(emit, value, layout)));
  return carried;
}

Values receiveAll(Emitter &emit, ArrayRef<Lowered> layouts,
                  ValueRange carried) {
  Values values;
  for (const Lowered &layout : layouts)
    values.push_back(receive(emit, layout, carried));
  return values;
}

/// Returns the branch that `selector` takes, which must follow from constants
/// and open sizes. A guard limits the code to the calls that take it.
Block &takenBranch(Operation *op, const Expr &selector) {
  Size index =
      evaluateSizes(selector.value(), BackwardSlice(selector.value()))[0];
  unsigned last = op->getNumRegions() - 1;
  if (isa<hlo::IfOp>(op))
    return op->getRegion(index == 0 ? 1 : 0).front();
  return op->getRegion(index < 0 || index >= last ? last : index.pin()).front();
}

bool followsFromSizes(const Expr &x) {
  BackwardSlice slice(x.value());
  return slice.inputs.empty() && llvm::all_of(slice.ops, [](Operation *op) {
           return canEvaluate(op) && !isa<hlo::WhileOp>(op);
         });
}

Expr selectorOf(Emitter &emit, const Lowered &value, DType dtype) {
  require(value.form == Form::Tensor && value.dtype == dtype &&
              value.shape.empty(),
          "it needs a scalar ", dtype, " to choose by, but has shape ",
          value.shape);
  return value.tensor(emit);
}

/// TensorFlow passes out the values that each branch's gradient needs through
/// optionals, which the branches share. Where the branches fill an optional
/// with different layouts, this gives each branch an alternative of its own.
void separateOptionals(Emitter &emit, MutableArrayRef<Values> branches) {
  for (size_t result = 0; result < branches.front().size(); ++result) {
    SmallVector<std::pair<size_t, Lowered *>> filled;
    for (auto [index, branch] : llvm::enumerate(branches))
      if (branch[result].form == Form::Optional &&
          branch[result].children.size() == 1)
        filled.emplace_back(index, &branch[result]);
    if (llvm::all_of(filled, [&](auto each) {
          return haveSameLayout(*each.second, *filled[0].second);
        }))
      continue;
    Lowered empty = Lowered::ofAlternative(emit.scalar(0.0, DType::Bool), {});
    for (auto [index, optional] : filled) {
      optional->children.resize(branches.size(), empty);
      std::swap(optional->children[0], optional->children[index]);
    }
  }
}

/// Replaces each FakeParam that a branch gives by zeros, in the layout of the
/// value that it stands in for. `draft` is the op that the `branches` of `op`
/// were lowered into.
void fillFakeResults(Emitter &emit, Operation *op, Operation *draft,
                     MutableArrayRef<Values> branches) {
  for (size_t result = 0; result < branches.front().size(); ++result) {
    auto isFake = [&](Region &branch) {
      return tf::isFakeParam(tf::yieldedBy(branch)[result]);
    };
    Region *real = llvm::find_if_not(op->getRegions(), isFake);
    if (real == op->getRegions().end())
      continue;
    for (auto [source, region, values] :
         llvm::zip(op->getRegions(), draft->getRegions(), branches)) {
      if (!isFake(source))
        continue;
      emit.builder.setInsertionPointToEnd(&region.front());
      values[result] = branches[real->getRegionNumber()][result];
      forEachLeaf(values[result], [&](Lowered &leaf) {
        if (!leaf.known)
          leaf.value = emit.zeros(leaf.shape, leaf.dtype);
      });
    }
  }
}

/// Whether the body of `loop` passes a value on unchanged.
bool isInvariant(hlo::WhileOp loop, size_t index) {
  return tf::stripIdentities(tf::yieldedBy(loop.getBody())[index]) ==
         loop.getBody().getArgument(index);
}

/// Returns an upper bound on the trip count of `loop`. A copy of the loop gets
/// a counter, and is evaluated at compile time with each conjunct of its
/// condition in turn.
int64_t countTrips(Emitter &emit, hlo::WhileOp loop) {
  OpBuilder::InsertionGuard guard(emit.builder);
  emit.builder.setInsertionPoint(loop);
  SmallVector<Value> operands(loop.getInput());
  operands.push_back(emit.scalar(0.0, DType::Int64).value());
  auto counted = hlo::WhileOp::create(
      emit.builder, emit.loc, ValueRange(operands).getTypes(), operands);
  for (auto [to, from] : llvm::zip(counted->getRegions(), loop->getRegions())) {
    IRMapping mapping;
    from.cloneInto(&to, mapping);
    to.addArgument(operands.back().getType(), emit.loc);
  }
  Operation &yield = counted.getBody().front().back();
  emit.builder.setInsertionPoint(&yield);
  yield.insertOperands(
      yield.getNumOperands(),
      (Expr(emit, counted.getBody().getArguments().back()) + 1).value());

  Operation &test = counted.getCond().front().back();
  std::optional<int64_t> bound;
  std::exception_ptr problem;
  for (Value term : conjunctsOf(test.getOperand(0))) {
    // A conjunct that is defined inside a branch cannot be yielded as the
    // condition.
    if (counted.getCond().isProperAncestor(term.getParentRegion()))
      continue;
    test.setOperand(0, term);
    try {
      int64_t trips =
          knownIntegers(Expr(emit, counted.getResults().back()),
                        "the trip count of a loop that fills a list")[0];
      bound = std::min(trips, bound.value_or(trips));
    } catch (const NeedsArguments &) {
      problem = std::current_exception();
    } catch (const NotStatic &) {
      problem = problem ? problem : std::current_exception();
    }
  }
  counted.erase();
  if (!bound)
    std::rethrow_exception(problem);
  return *bound;
}

struct TripBound {
  Size trips;
  /// The data cannot end the loop sooner.
  bool isExact = true;
};

TripBound boundTrips(Emitter &emit, hlo::WhileOp loop,
                     const Induction::Known &starts) {
  LoopBounds bounds(emit, loop);
  if (bounds.maxTrips && !bounds.maxTrips->isFixed())
    return {*bounds.maxTrips,
            bounds.followsFromCounters(tf::yieldedBy(loop.getCond()).front())};
  Induction induction(emit, loop, starts, Pinning::AsNeeded);
  if (induction.maxTrips)
    return {*induction.maxTrips, induction.isExact()};
  bool hasOneTerm =
      conjunctsOf(tf::yieldedBy(loop.getCond()).front()).size() == 1;
  return {countTrips(emit, loop), hasOneTerm};
}

/// Returns the bytes that one item of `list` takes, plus one so that empty
/// items count too.
Size bytesPerItem(Lowered list) {
  Size bytes = 1;
  for (Lowered &items : list.children)
    forEachLeaf(items, [&](Lowered &leaf) {
      bytes += leaf.shape.dropFront().product() * sizeOf(leaf.dtype);
    });
  return bytes;
}

/// A bound on how a loop's list grows: it has at most `first` items in the
/// first iteration, and gains at most `perTrip` in each. A body only adds to
/// lengths and takes their maxima, so a bound that holds in the first and the
/// last iteration holds in all.
struct Growth {
  Size first;
  Size perTrip = 0;

  /// Returns `layout` with capacity for all iterations. Its `maxLength` is the
  /// length on entry to the last iteration.
  Lowered makeRoom(const Emitter &emit, Lowered layout, TripBound bound) const {
    auto [trips, isExact] = bound;
    bool grows = !perTrip.is(0);
    if (!isExact && !emit.isExport() && perTrip > 0 &&
        trips > kMaxSpareBytes / bytesPerItem(layout) / perTrip)
      throw NotStatic(
          text("its lists may grow for up to ", trips.sample(), " trips"),
          "give them a size");
    layout.maxLength = first + Sizes{perTrip, maxSize(trips - 1, 0)}.product();
    return grows ? withCapacity(layout, layout.maxLength + perTrip) : layout;
  }
};

} // namespace

Values FunctionLowering::lowerBranches(Operation *op) {
  Expr selector;
  atNode(op, [&] {
    selector = selectorOf(emit, operandsOf(op)[0],
                          isa<hlo::IfOp>(op) ? DType::Bool : DType::Int32);
  });
  // A call that fails a guard is compiled again, but an export would refuse it,
  // and so keeps all the branches if it can.
  if (emit.isExport() ? sizesIn(selector.value()).has_value()
                      : selector.isKnown())
    return lowerBlock(takenBranch(op, selector), {});
  try {
    return emitBranches(op, selector);
  } catch (const NotStatic &) {
    if (!followsFromSizes(selector))
      throw;
  }
  return lowerBlock(takenBranch(op, selector), {});
}

Values FunctionLowering::emitBranches(Operation *op, const Expr &selector) {
  // The results' types are known only once the branches are lowered.
  OperationState state(emit.loc, op->getName(), selector.value(), {});
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion()->emplaceBlock();
  Operation *draft = emit.builder.create(state);
  llvm::scope_exit discard([&] {
    emit.builder.setInsertionPointToEnd(draft->getBlock());
    emit.loc = draft->getLoc();
    draft->erase();
  });
  std::vector<Values> yielded;
  for (auto [region, source] :
       llvm::zip(draft->getRegions(), op->getRegions())) {
    emit.builder.setInsertionPointToEnd(&region.front());
    yielded.push_back(lowerBlock(source.front(), {}));
    for (Lowered &value : yielded.back())
      value = withConstants(value);
  }

  separateOptionals(emit, yielded);
  fillFakeResults(emit, op, draft, yielded);
  Values layouts = yielded.front();
  atNode(op, [&] {
    for (const Values &branch : yielded)
      for (auto [layout, value] : llvm::zip(layouts, branch))
        layout = cover(layout, value);
  });
  OperationState typed(emit.loc, op->getName(), selector.value(), {});
  for (auto [region, branch] : llvm::zip(draft->getRegions(), yielded)) {
    emit.builder.setInsertionPointToEnd(&region.front());
    hlo::ReturnOp::create(emit.builder, emit.loc,
                          carryAll(emit, branch, layouts));
    typed.addRegion()->takeBody(region);
  }
  typed.addTypes(tf::yieldedBy(*typed.regions[0]).getTypes());
  emit.builder.setInsertionPointAfter(draft);
  return receiveAll(emit, layouts, emit.builder.create(typed)->getResults());
}

struct FunctionLowering::Loop {
  hlo::WhileOp op;
  /// The layouts that cover both the loop's current ones and what its body
  /// yields.
  Values covering;
};

/// Emits a loop on the assumption that its values keep `layouts`. A value that
/// does not is passed on unchanged, and the loop is then a draft that serves
/// only to find the trip count.
FunctionLowering::Loop FunctionLowering::emitLoop(hlo::WhileOp op,
                                                  ArrayRef<Lowered> initial,
                                                  ArrayRef<Lowered> layouts) {
  SmallVector<Value> operands = carryAll(emit, initial, layouts);
  Loop loop{hlo::WhileOp::create(emit.builder, emit.loc,
                                 ValueRange(operands).getTypes(), operands)};
  OpBuilder::InsertionGuard guard(emit.builder);
  auto enter = [&](Region &region) {
    emit.builder.createBlock(&region, {}, loop.op.getResultTypes(),
                             SmallVector(operands.size(), emit.loc));
    Values arguments = receiveAll(emit, layouts, region.getArguments());
    for (auto [index, argument] : llvm::enumerate(arguments))
      if (isInvariant(op, index))
        argument = initial[index];
    return arguments;
  };

  Values tested = lowerBlock(op.getCond().front(), enter(loop.op.getCond()));
  atNode(op, [&] {
    hlo::ReturnOp::create(emit.builder, emit.loc,
                          selectorOf(emit, tested[0], DType::Bool).value());
  });
  Values current = enter(loop.op.getBody());
  Values yielded = lowerBlock(op.getBody().front(), current);
  Values kept;
  atNode(op, [&] {
    for (auto [index, layout, next] : llvm::enumerate(layouts, yielded)) {
      loop.covering.push_back(isInvariant(op, index) ? layout
                                                     : cover(layout, next));
      kept.push_back(
          haveSameLayout(loop.covering.back(), layout) ? next : current[index]);
    }
  });
  hlo::ReturnOp::create(emit.builder, emit.loc, carryAll(emit, kept, layouts));
  return loop;
}

std::pair<hlo::WhileOp, Values>
FunctionLowering::emitLoopWithStableLayouts(hlo::WhileOp op,
                                            ArrayRef<Lowered> initial,
                                            const Induction::Known &starts) {
  Values layouts;
  for (auto [index, value] : llvm::enumerate(initial)) {
    // An invariant value is not carried. Any other tensor is assumed to change,
    // so it is not treated as a known constant.
    if (isInvariant(op, index))
      layouts.push_back(Lowered::ofOptional({}));
    else if (value.form == Form::Tensor)
      layouts.emplace_back(value.tensor(emit));
    else
      layouts.push_back(value);
  }

  std::vector<Growth> growths;
  for (const Lowered &layout : layouts)
    growths.push_back({layout.maxLength});
  std::optional<TripBound> bound;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    Loop loop = emitLoop(op, initial, layouts);
    Size excess = 0;
    for (auto [growth, before, after] :
         llvm::zip(growths, layouts, loop.covering)) {
      Size gained = after.maxLength - before.maxLength;
      excess = maxSize(excess, gained - growth.perTrip);
      growth.perTrip = maxSize(growth.perTrip, gained);
    }
    if (excess == 0 && llvm::equal(layouts, loop.covering, haveSameLayout)) {
      // The drafts did not grow their lists, so `bound` is too low if the
      // condition depends on a list's length. This loop is only valid for up to
      // `bound` iterations.
      atNode(op, [&] {
        if (bound && boundTrips(emit, loop.op, starts).trips > bound->trips)
          throw NotStatic("its number of trips depends on its lists",
                          "give them a size");
      });
      Values results = receiveAll(emit, loop.covering, loop.op.getResults());
      for (auto [index, result] : llvm::enumerate(results))
        if (isInvariant(op, index))
          result = initial[index];
      return {loop.op, results};
    }

    // A write at a fixed index can grow a list by many items, but only once.
    if (attempt == 0 && !Size(1).isSurelyAtLeast(excess))
      for (auto [growth, covering] : llvm::zip(growths, loop.covering))
        growth = {covering.maxLength};
    else if (excess > 0 && !bound)
      atNode(op, [&] { bound = boundTrips(emit, loop.op, starts); });
    atNode(op, [&] {
      for (auto [layout, covering, growth] :
           llvm::zip(layouts, loop.covering, growths))
        layout = growth.makeRoom(emit, covering, bound.value_or(TripBound()));
    });
    loop.op.erase();
  }
  atNode(op,
         [] { throw NotStatic("its lists keep growing", "give them a size"); });
  return {};
}

} // namespace statelift::lowering
