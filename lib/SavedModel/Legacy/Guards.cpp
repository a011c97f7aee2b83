#include "SavedModel/Legacy/Guards.h"

#include "Dialect/TF/Ops.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {

ValueRange
createBranches(OpBuilder &builder, Location loc, Value predicate,
               function_ref<SmallVector<Value>(OpBuilder &, bool)> fill) {
  OperationState state(loc, tf::IfRegionOp::getOperationName(),
                       tf::toPredicate(builder, predicate), {});
  state.addAttribute("is_stateless", builder.getBoolAttr(false));
  for (bool outcome : {true, false}) {
    auto branch = OpBuilder(builder.getContext());
    branch.createBlock(state.addRegion());
    SmallVector<Value> yielded = fill(branch, outcome);
    tf::YieldOp::create(branch, loc, yielded);
    if (outcome)
      for (Value value : yielded)
        state.addTypes(UnrankedTensorType::get(getElementTypeOrSelf(value)));
  }
  return builder.create(state)->getResults();
}

GuardedBlock::~GuardedBlock() { closeRun(); }

OpBuilder &GuardedBlock::under(const Guard &guard, Location loc) {
  if (guard != current) {
    closeRun();
    if (!guard.empty()) {
      currentTest = holds(guard, loc);
      current = guard;
      run = std::make_unique<Block>();
      inside.setInsertionPointToEnd(run.get());
    }
  }
  return guard.empty() ? outside : inside;
}

Value GuardedBlock::use(OpBuilder &builder, Value value) const {
  Value optional = optionals.lookup(value);
  return optional ? tf::create(builder, value.getLoc(), "OptionalGetValue",
                               optional, value.getType(),
                               {{"_is_filled", builder.getBoolAttr(true)}})
                        ->getResult(0)
                  : value;
}

Term GuardedBlock::termFor(Value predicate, bool wanted) {
  predicates.insert(predicate);
  return {llvm::find(predicates, predicate) - predicates.begin(), wanted};
}

std::optional<Term> GuardedBlock::difference(const Guard &first,
                                             const Guard &second) {
  SmallVector<Term> differing;
  std::ranges::set_symmetric_difference(first, second,
                                        std::back_inserter(differing));
  if (differing.size() != 2 || differing[0].first != differing[1].first ||
      first.size() != second.size())
    return std::nullopt;
  return differing[first.contains(differing[0]) ? 0 : 1];
}

/// Builds the test of a guard. A predicate is alive only if the terms before it
/// hold, so they are tested first.
Value GuardedBlock::holds(const Guard &guard, Location loc) {
  Guard prefix;
  Value earlier;
  for (Term term : guard) {
    auto test = [&](OpBuilder &builder, bool isAlive) -> SmallVector<Value> {
      if (!isAlive)
        return {tf::scalar(builder, loc, builder.getBoolAttr(false))};
      Value predicate = use(builder, predicateOf(term));
      if (term.second)
        return {predicate};
      return tf::create(builder, loc, "LogicalNot", predicate,
                        predicate.getType())
          ->getResults();
    };
    prefix.insert(term);
    Value &known = tests[prefix];
    if (!known)
      known = earlier ? createBranches(outside, loc, earlier, test)[0]
                      : test(outside, true)[0];
    earlier = known;
  }
  return earlier;
}

void GuardedBlock::closeRun() {
  current.clear();
  if (!run)
    return;
  // Every value of the run is yielded. Pruning later drops the unused ones.
  SmallVector<Value> made;
  for (Operation &op : *run)
    for (Value result : op.getResults())
      if (!tf::isHandle(result))
        made.push_back(result);
  Location loc = currentTest.getLoc();
  Type optional =
      UnrankedTensorType::get(tf::VariantType::get(loc.getContext(), {}));
  ValueRange results = createBranches(
      outside, loc, currentTest, [&](OpBuilder &builder, bool runs) {
        if (runs)
          builder.getBlock()->getOperations().splice(builder.getBlock()->end(),
                                                     run->getOperations());
        return llvm::map_to_vector(made, [&](Value value) -> Value {
          return tf::create(builder, loc,
                            runs ? "OptionalFromValue" : "OptionalNone",
                            runs ? ValueRange(value) : ValueRange(), optional)
              ->getResult(0);
        });
      });
  for (auto [value, result] : llvm::zip(made, results))
    optionals[value] = result;
  run.reset();
}

} // namespace statelift
