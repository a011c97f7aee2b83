// Lowering branches and loops, whose values must have one layout on all paths.

#include "Dialect/TF/ControlFlow.h"
#include "Lowering/Walker.h"

namespace statelift::lowering {
namespace {

using Values = std::vector<Lowered>;
using Form = Lowered::Form;

/// Each attempt can only make a loop's layouts more general, so few are needed.
constexpr int kMaxAttempts = 12;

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

/// The branch that a constant selects, if `selector` is one.
std::optional<unsigned> knownBranch(Operation *op, const Expr &selector) {
  std::optional<Tensor> known = selector.constant();
  if (!known)
    return std::nullopt;
  if (isa<hlo::IfOp>(op))
    return std::get<uint64_t>(known->get(0)) ? 0 : 1;
  return std::min<uint64_t>(std::get<int64_t>(known->get(0)),
                            op->getNumRegions() - 1);
}

Expr selectorOf(Emitter &emit, const Lowered &value, DType dtype) {
  require(value.form == Form::Tensor && value.dtype == dtype &&
              value.shape.empty(),
          "it needs a scalar ", dtype, " to choose by, but has shape ",
          value.shape);
  return value.tensor(emit);
}

/// TensorFlow hands what each branch's gradient needs out through the same
/// optionals. Where their values differ, each branch gets an alternative of its
/// own.
void separateOptionals(MutableArrayRef<Values> branches) {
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
    for (auto [index, optional] : filled) {
      optional->children.resize(branches.size(), Lowered::ofOptional({}));
      std::swap(optional->children[0], optional->children[index]);
    }
  }
}

/// Whether the body of `loop` passes a value on unchanged.
bool isInvariant(hlo::WhileOp loop, size_t index) {
  return tf::stripIdentities(tf::yieldedBy(loop.getBody())[index]) ==
         loop.getBody().getArgument(index);
}

/// The terms that must all hold for `predicate` to.
SmallVector<Value> conjunctsOf(Value predicate) {
  SetVector<Value> found;
  found.insert(predicate);
  SmallVector<Value> terms;
  for (size_t next = 0; next != found.size(); ++next) {
    if (auto both = found[next].getDefiningOp<hlo::AndOp>())
      found.insert_range(both->getOperands());
    else
      terms.push_back(found[next]);
  }
  return terms;
}

/// The most trips that `loop` can make. It gets a counter, and is run at
/// compile time on each term of its condition in turn.
int64_t boundTrips(Emitter &emit, hlo::WhileOp loop) {
  OpBuilder::InsertionGuard guard(emit.builder);
  emit.builder.setInsertionPoint(loop);
  SmallVector<Value> operands(loop.getInput());
  operands.push_back(emit.scalar(0.0, DType::Int64).value());
  auto counted = hlo::WhileOp::create(
      emit.builder, emit.loc, ValueRange(operands).getTypes(), operands);
  for (auto [to, from] : llvm::zip(counted->getRegions(), loop->getRegions())) {
    to.takeBody(from);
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
    test.setOperand(0, term);
    try {
      int64_t trips =
          knownIntegers(Expr(emit, counted.getResults().back()),
                        "the trip count of a loop that fills a list")[0];
      bound = std::min(trips, bound.value_or(trips));
    } catch (const NeedsArguments &) {
      problem = std::current_exception();
    } catch (const Error &) {
      problem = problem ? problem : std::current_exception();
    }
  }
  counted.erase();
  if (!bound)
    std::rethrow_exception(problem);
  return *bound;
}

} // namespace

Values Walker::lowerBranches(Operation *op) {
  Expr selector;
  atNode(op, [&] {
    selector = selectorOf(emit, operandsOf(op)[0],
                          isa<hlo::IfOp>(op) ? DType::Bool : DType::Int32);
  });
  if (std::optional<unsigned> branch = knownBranch(op, selector))
    return lowerBlock(op->getRegion(*branch).front(), {});

  // The results' types are known only once the branches are lowered.
  OperationState state(emit.loc, op->getName(), selector.value(), {});
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion()->emplaceBlock();
  Operation *draft = emit.builder.create(state);
  std::vector<Values> yielded;
  for (auto [region, source] :
       llvm::zip(draft->getRegions(), op->getRegions())) {
    emit.builder.setInsertionPointToEnd(&region.front());
    yielded.push_back(lowerBlock(source.front(), {}));
    for (Lowered &value : yielded.back())
      value = withConstants(value);
  }

  separateOptionals(yielded);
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
  draft->erase();
  return receiveAll(emit, layouts, emit.builder.create(typed)->getResults());
}

struct Walker::Loop {
  hlo::WhileOp op;
  /// The layouts that would cover what the body yields too.
  Values covering;
};

/// Emits a loop on the guess that its values keep `layouts`. If they do not,
/// it carries only those that do, and is good for counting trips alone.
Walker::Loop Walker::emitLoop(hlo::WhileOp op, ArrayRef<Lowered> initial,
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

Values Walker::lowerLoop(hlo::WhileOp op) {
  Values initial = operandsOf(op);
  Values layouts;
  for (auto [index, value] : llvm::enumerate(initial)) {
    // An invariant is not carried. A plain tensor is sure to change otherwise.
    if (isInvariant(op, index))
      layouts.push_back(Lowered::ofOptional({}));
    else if (value.form == Form::Tensor)
      layouts.emplace_back(value.tensor(emit));
    else
      layouts.push_back(value);
  }

  std::optional<int64_t> trips;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    Loop loop = emitLoop(op, initial, layouts);
    bool isSettled = llvm::equal(layouts, loop.covering, haveSameLayout);
    bool grows = false;
    for (auto [before, after] : llvm::zip(layouts, loop.covering))
      grows |= after.maxLength > before.maxLength;
    if (isSettled && (!grows || trips)) {
      Values results = receiveAll(emit, loop.covering, loop.op.getResults());
      for (auto [index, result] : llvm::enumerate(results))
        if (isInvariant(op, index))
          result = initial[index];
      return results;
    }

    // A list that grows gets room for every trip. On the last, it enters the
    // body with what all the earlier ones have added.
    if (grows && !trips)
      atNode(op, [&] { trips = boundTrips(emit, loop.op); });
    for (auto [layout, covering, first] :
         llvm::zip(layouts, loop.covering, initial)) {
      int64_t growth = covering.maxLength - layout.maxLength;
      layout = covering;
      if (growth > 0) {
        int64_t added =
            numElements({{growth, std::max<int64_t>(*trips - 1, 0)}});
        layout.maxLength = first.maxLength + added;
        layout = withCapacity(layout, layout.maxLength + growth);
      }
    }
    loop.op.erase();
  }
  atNode(op,
         [] { throw NotStatic("its lists keep growing", "give them a size"); });
  return {};
}

} // namespace statelift::lowering
