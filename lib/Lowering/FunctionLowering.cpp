#include "Lowering/FunctionLowering.h"

#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "Lowering/Boundaries.h"
#include "Lowering/Lowering.h"
#include "Lowering/Rules/Padding.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::lowering {

void atNode(Operation *op, function_ref<void()> step) {
  auto located = [&](const Error &error) {
    StringRef name = tf::originalName(op);
    std::string where = describe(op->getLoc());
    return text(where, where.empty() ? "(" : " (",
                name.empty() ? op->getName().stripDialect() : name,
                "): ", error.what());
  };
  try {
    step();
  } catch (const NeedsArguments &error) {
    throw NeedsArguments(located(error), error.arguments, error.needsOnlyLast);
  } catch (NotStatic &error) {
    error.op = idOf(op);
    static_cast<Error &>(error) = Error(located(error), error.kind());
    throw;
  } catch (const Error &error) {
    rethrowIfTransient(error);
    if (isa<func::FuncOp>(op->getParentOp()))
      fail(error.kind(), located(error));
    NotStatic problem(located(error), "", NotStatic::Reason::MayNotRun,
                      error.kind());
    problem.op = idOf(op);
    throw problem;
  }
}

std::vector<Lowered> FunctionLowering::operandsOf(Operation *op) const {
  std::vector<Lowered> operands;
  for (Value operand : op->getOperands())
    operands.push_back(values.at(operand));
  return operands;
}

std::vector<Lowered> FunctionLowering::lowerBlock(Block &block,
                                                  ArrayRef<Lowered> arguments) {
  Location outer = emit.loc;
  for (auto [argument, value] :
       llvm::zip_equal(block.getArguments(), arguments))
    values[argument] = value;
  for (Operation &op : block.without_terminator()) {
    emit.loc = op.getLoc();
    for (auto [result, value] : llvm::zip(op.getResults(), lower(&op)))
      values[result] = value;
  }
  emit.loc = outer;
  return operandsOf(&block.back());
}

std::vector<Lowered> FunctionLowering::lower(Operation *op) {
  if (isa<hlo::IfOp, hlo::CaseOp>(op))
    return lowerBranches(op);
  if (auto loop = dyn_cast<hlo::WhileOp>(op))
    return lowerLoop(loop);
  if (tf::isIdentity(op))
    return operandsOf(op);
  std::vector<Lowered> results;
  atNode(op, [&] {
    const Rule *rule = RuleTable::get().find(tf::originalName(op));
    results = withBoundaries(
        emit, op, operandsOf(op), [&](std::vector<Lowered> inputs) {
          return rule && rule->lower ? applyRule(op, *rule, std::move(inputs))
                                     : copyStableHLO(op, std::move(inputs));
        });
  });
  return results;
}

std::vector<Lowered> FunctionLowering::applyRule(Operation *op,
                                                 const Rule &rule,
                                                 std::vector<Lowered> inputs) {
  Node node(op, std::move(inputs), emit, rule.widens);
  // Clustering has made the inputs of such an op arguments of the function.
  llvm::SaveAndRestore specializing(
      emit.mayKnowAnyArgument,
      (op->hasAttr(kNeedsValues) || op->hasAttr(kNotStatic)) &&
          isa<func::FuncOp>(op->getParentOp()) &&
          llvm::none_of(op->getOperandTypes(), tf::isVariant));
  if (includes(rule.traits, Trait::Elementwise))
    requirePaddingStaysFirst(node);
  std::vector<Lowered> results = rule.lower(node).values;
  node.requireAllAttributesHandled();
  require(results.size() == op->getNumResults(), ErrorKind::DamagedFile,
          "it has ", op->getNumResults(),
          " results, but its inputs and attributes make ", results.size());
  for (auto [result, declared] : llvm::zip(results, op->getResultTypes())) {
    std::optional<DType> dtype = toDType(declared);
    if (!dtype)
      continue;
    if (result.form == Lowered::Form::Tensor &&
        result.dtype == DType::Float32 && rule.widens && isHalf(*dtype))
      result = convert(result.tensor(emit), *dtype);
    require(result.form == Lowered::Form::Tensor && result.dtype == dtype,
            ErrorKind::Unsupported, "it is declared to give ", *dtype,
            ", but its inputs make ", result.dtype);
  }
  return results;
}

std::vector<Lowered>
FunctionLowering::copyStableHLO(Operation *op, std::vector<Lowered> inputs) {
  if (DenseElementsAttr value =
          op->getNumResults() ? hlo::constantOf(op->getResult(0)) : nullptr)
    return {emit.constant(toTensor(value))};
  require(isa<hlo::ShapedOp>(op), ErrorKind::Unsupported,
          "statelift has no rule for this op");
  IRMapping mapping;
  Node node(op, std::move(inputs), emit, /*widen=*/false);
  for (auto [operand, tensor] : llvm::zip(op->getOperands(), node.inputs()))
    mapping.map(operand, tensor.value());
  Operation *copy = emit.builder.clone(*op, mapping);
  copy->walk([](Operation *each) { each->removeAttr(kOpId); });
  for (Value result : copy->getResults())
    require(isa<hlo::ElementwiseOp>(op) ||
                cast<TensorType>(result.getType()).hasStaticShape(),
            ErrorKind::Unsupported, "its result must have a static shape");
  return Results(emit.finish(copy)).values;
}

} // namespace statelift::lowering
