#include "Lowering/Builder/KnownValues.h"

#include "Dialect/TF/Ops.h"
#include "Evaluator/Evaluator.h"
#include "Support/Diagnostics.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::lowering {
namespace {

/// An input that decides a shape is a size, an axis, or a short list of them.
constexpr int64_t kMaxSpecializedElements = 64;

bool isOfFunction(BlockArgument argument) {
  return isa<func::FuncOp>(argument.getOwner()->getParentOp());
}

bool isWorthSpecializing(BlockArgument argument) {
  DType dtype = dtypeOf(argument);
  return (isInteger(dtype) || dtype == DType::Bool ||
          numElements(argument) == 1) &&
         numElements(argument) <= kMaxSpecializedElements;
}

} // namespace

std::string identify(Operation *op) {
  return text(describe(op->getLoc()), " ",
              op->getNumRegions() ? "" : tf::opName(op));
}

Tensor knownValue(const Expr &x, StringRef what) {
  Slice slice(x.value());
  std::string problem = text(what, " must be known when compiling");
  constexpr StringLiteral kRemedy =
      "make it depend only on shapes, constants and integer inputs";
  if (!llvm::all_of(slice.inputs, isOfFunction))
    throw NotStatic(problem + ", but depends on a loop's trip", kRemedy);
  if (!llvm::all_of(slice.ops, canEvaluate) ||
      (!x.emitter().mayKnowAnyArgument &&
       !llvm::all_of(slice.inputs, isWorthSpecializing)))
    throw NotStatic(problem + ", but depends on the data", kRemedy,
                    NotStatic::Kind::NeedsValues);
  if (slice.inputs.empty())
    return evaluateSlice(x.value(), slice);
  std::vector<unsigned> arguments;
  for (BlockArgument input : slice.inputs)
    arguments.push_back(input.getArgNumber());
  throw NeedsArguments(problem, arguments);
}

Shape knownIntegers(const Expr &x, StringRef what) {
  require(isInteger(x.dtype()), what, " is ", x.dtype(), ", not an integer");
  Tensor values = convertFaithfully(knownValue(x, what), DType::Int64);
  Shape integers;
  for (int64_t i = 0; i < values.size(); ++i)
    integers.push_back(std::get<int64_t>(values.get(i)));
  return integers;
}

} // namespace statelift::lowering
