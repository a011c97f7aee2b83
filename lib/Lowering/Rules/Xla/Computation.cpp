#include "Lowering/Rules/Xla/Computation.h"

#include "mlir/IR/IRMapping.h"

namespace statelift::lowering::xla {
namespace {

bool isScalar(Value value) { return rankOf(value) == 0; }

/// Returns the ops that `results` need, with constants from outside first.
SmallVector<Operation *> stepsTo(ArrayRef<Value> results, Block &block) {
  llvm::SetVector<Value> needed(results.begin(), results.end());
  SmallVector<Operation *> steps;
  for (Operation &op : llvm::reverse(block))
    if (llvm::any_of(op.getResults(),
                     [&](Value result) { return needed.contains(result); })) {
      require(isa<hlo::ElementwiseOp, hlo::ConstantOp>(op) &&
                  isScalar(op.getResult(0)),
              ErrorKind::Unsupported,
              "the function that it applies does more than arithmetic on "
              "scalars; write the step as a loop");
      needed.insert_range(op.getOperands());
      steps.push_back(&op);
    }
  for (Value value : needed)
    if (value.getParentBlock() != &block) {
      require(hlo::constantOf(value) && isScalar(value), ErrorKind::Unsupported,
              "the function that it applies uses a value from outside; pass "
              "that as an operand");
      steps.push_back(value.getDefiningOp());
    }
  std::ranges::reverse(steps);
  return steps;
}

} // namespace

Computation::Computation(const Exprs &models,
                         function_ref<Exprs(const Exprs &)> body) {
  Emitter &emit = models.front().emitter();
  OperationState state(emit.loc, hlo::CaseOp::getOperationName());
  state.addRegion();
  holder = Operation::create(state);
  Exprs scalars;
  for (const Expr &model : models)
    scalars.push_back(emit.scalar(0.0, model.dtype()));
  emit.fill(holder.get()->getRegion(0), scalars, [&](const Exprs &given) {
    arguments = given;
    return results = body(given);
  });
  steps = stepsTo(parts(results), holder.get()->getRegion(0).front());
}

Exprs Computation::evaluate(ValueRange wanted, const Exprs &tensors) const {
  Emitter &emit = tensors.front().emitter();
  Sizes shape;
  for (const Expr &tensor : tensors)
    shape = broadcastShapes(shape, tensor.sizes());
  IRMapping mapping;
  for (auto [argument, tensor] : llvm::zip_equal(arguments, tensors))
    mapping.map(argument.parts(), broadcastTo(tensor, shape).parts());
  for (Operation *step : steps) {
    Operation *copy = emit.builder.clone(*step, mapping);
    Expr value = isa<hlo::ConstantOp>(copy)
                     ? broadcastTo({emit, copy->getResult(0)}, shape)
                     : emit.finish(copy)[0];
    mapping.map(step->getResult(0), value.value());
  }
  Exprs values;
  for (Value value : wanted)
    values.emplace_back(emit, mapping.lookup(value));
  return values;
}

Exprs Computation::operator()(const Exprs &tensors) const {
  return tensors.front().emitter().regroup(
      parts(evaluate(parts(results), tensors)), results);
}

void Computation::requireResults(const Exprs &models) const {
  require(
      llvm::equal(
          results, models,
          [](const Expr &a, const Expr &b) { return a.dtype() == b.dtype(); }),
      "the function that it applies does not give the dtypes that it takes");
}

void Computation::requirePredicate() const {
  require(results.size() == 1 && results[0].dtype() == DType::Bool,
          "the function that it compares by does not give one bool");
}

std::optional<hlo::Function> Computation::operation() const {
  if (results.size() != 1 || arguments.size() != 2)
    return std::nullopt;
  std::optional<hlo::Function> function;
  for (auto [result, a, b] : llvm::zip(results[0].parts(), arguments[0].parts(),
                                       arguments[1].parts())) {
    auto op = result.getDefiningOp<hlo::ElementwiseOp>();
    if (!op || !std::ranges::is_permutation(
                   SmallVector<Value>(op->getOperands()), std::array{a, b}))
      return std::nullopt;
    function = op.getFunction();
    if (isComplex(results[0].dtype()) && function != hlo::Function::Add)
      return std::nullopt;
  }
  return function;
}

bool Computation::replaces() const {
  return arguments.size() == 2 && parts(results) == parts(arguments[1]);
}

Exprs twice(const Exprs &values) {
  Exprs both = values;
  llvm::append_range(both, values);
  return both;
}

Exprs paired(const Exprs &values) {
  Exprs pairs;
  for (const Expr &value : values)
    pairs.insert(pairs.end(), 2, value);
  return pairs;
}

} // namespace statelift::lowering::xla
