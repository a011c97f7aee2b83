#include "Lowering/Builder/KnownValues.h"

#include "Evaluator/SizeFolding.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::lowering {
namespace {

/// An input that decides a shape is a size, an axis or a short list of them, so
/// a larger one is taken for data.
constexpr int64_t kMaxSpecializedElements = 64;

bool isOfFunction(BlockArgument argument) {
  return isa<func::FuncOp>(argument.getOwner()->getParentOp());
}

bool isWorthSpecializing(BlockArgument argument) {
  DType dtype = dtypeOf(argument);
  Size count = countOf(argument);
  return (isInteger(dtype) || dtype == DType::Bool || count.is(1)) &&
         count <= kMaxSpecializedElements;
}

/// Returns what `evaluate` does. If the evaluator fails or reaches its limit,
/// this asks for a split, so that compiled code computes the value.
template <typename Evaluate>
auto evaluateOrDefer(Evaluate evaluate) {
  try {
    return evaluate();
  } catch (const Error &error) {
    rethrowIfTransient(error);
    throw NotStatic(error.what(), "", NotStatic::Reason::NeedsValues);
  }
}

/// Returns the slice of a value that must be known, which then has no inputs.
BackwardSlice sliceOfKnown(const Expr &x, StringRef what) {
  BackwardSlice slice(x.value());
  std::string problem = text(what, " must be known when compiling");
  constexpr StringLiteral kRemedy =
      "make it depend only on shapes, constants and integer inputs";
  if (!llvm::all_of(slice.inputs, isOfFunction))
    throw NotStatic(problem + ", but depends on a loop's trip", kRemedy);
  if (!llvm::all_of(slice.ops, canEvaluate) ||
      (!x.emitter().mayKnowAnyArgument &&
       !llvm::all_of(slice.inputs, isWorthSpecializing)))
    throw NotStatic(problem + ", but depends on the data", kRemedy,
                    NotStatic::Reason::NeedsValues);
  if (slice.inputs.empty())
    return slice;
  std::vector<unsigned> arguments;
  for (BlockArgument input : slice.inputs)
    arguments.push_back(input.getArgNumber());
  throw NeedsArguments(problem, arguments);
}

} // namespace

void rethrowIfTransient(const Error &error) {
  if (error.kind() == ErrorKind::OutOfMemory ||
      error.kind() == ErrorKind::Cancelled)
    throw;
}

Tensor knownValue(const Expr &x, StringRef what) {
  if (std::optional<Tensor> folded = x.constant())
    return *folded;
  BackwardSlice slice = sliceOfKnown(x, what);
  return evaluateOrDefer([&] { return evaluateSlice(x.value(), slice); });
}

Sizes knownSizes(const Expr &x, StringRef what) {
  require(isInteger(x.dtype()), ErrorKind::Unsupported, what, " is ", x.dtype(),
          ", not an integer");
  if (!isSigned(x.dtype()))
    return convertFaithfully(knownValue(x, what), DType::Int64).as<int64_t>();
  BackwardSlice slice = sliceOfKnown(x, what);
  return evaluateOrDefer([&] { return evaluateSizes(x.value(), slice); });
}

Shape knownIntegers(const Expr &x, StringRef what) {
  return knownSizes(x, what).pin();
}

std::optional<int64_t> sampleOf(const Expr &x) {
  const Emitter &emit = x.emitter();
  if (emit.isExport() ||
      !isa<func::FuncOp>(emit.builder.getBlock()->getParentOp()))
    return std::nullopt;
  BackwardSlice slice(x.value());
  if (slice.inputs.empty() || !llvm::all_of(slice.ops, canEvaluate) ||
      llvm::any_of(slice.ops,
                   llvm::IsaPred<hlo::WhileOp, hlo::IfOp, hlo::CaseOp>))
    return std::nullopt;
  Tensors inputs;
  for (BlockArgument input : slice.inputs) {
    inputs.push_back((*emit.samples)[input.getArgNumber()]);
    if (!inputs.back() || !isWorthSpecializing(input))
      return std::nullopt;
  }
  return std::get<int64_t>(
      evaluateSlice(x.value(), slice, inputs, SizesAre::Sampled).get(0));
}

} // namespace statelift::lowering
