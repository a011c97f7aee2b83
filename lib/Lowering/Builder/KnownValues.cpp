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

/// An argument of open length is taken for data too, such as the lengths of a
/// batch, unless the `needed` value has an open length itself.
bool isWorthSpecializing(BlockArgument argument, const Expr &needed) {
  DType dtype = dtypeOf(argument);
  Size count = countOf(argument);
  return (isInteger(dtype) || dtype == DType::Bool || count.is(1)) &&
         (count.isFixed() || !needed.count().isFixed()) &&
         count <= kMaxSpecializedElements;
}

/// Whether the slice reads nothing but the last element of a vector argument,
/// as it does of sorted segment ids.
bool readsOnlyLast(const BackwardSlice &slice) {
  if (slice.inputs.size() != 1 || slice.ops.empty())
    return false;
  Value vector = slice.inputs.front();
  return isSigned(dtypeOf(vector)) && rankOf(vector) == 1 &&
         llvm::all_of(vector.getUsers(),
                      [&](Operation *user) {
                        auto part = dyn_cast<hlo::SliceOp>(user);
                        return !slice.ops.contains(user) ||
                               (part &&
                                part.getStartIndices().is(countOf(vector) - 1));
                      }) &&
         !countOf(vector).is(1);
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
  bool needsOnlyLast = !x.emitter().isExport() && readsOnlyLast(slice);
  auto mayBeKnown = [&](BlockArgument input) {
    return needsOnlyLast || x.emitter().mayKnowAnyArgument ||
           isWorthSpecializing(input, x);
  };
  if (!llvm::all_of(slice.ops, canEvaluate) ||
      !llvm::all_of(slice.inputs, mayBeKnown))
    throw NotStatic(problem + ", but depends on the data", kRemedy,
                    NotStatic::Reason::NeedsValues);
  if (slice.inputs.empty())
    return slice;
  std::vector<unsigned> arguments;
  for (BlockArgument input : slice.inputs)
    arguments.push_back(input.getArgNumber());
  throw NeedsArguments(problem, arguments, needsOnlyLast);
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
    if (!inputs.back() || !isWorthSpecializing(input, x))
      return std::nullopt;
  }
  return std::get<int64_t>(
      evaluateSlice(x.value(), slice, inputs, SizesAre::Sampled).get(0));
}

} // namespace statelift::lowering
