#include "Evaluator/SizeFolding.h"

#include "Dialect/Statelift/Ops.h"
#include "Evaluator/FloatSizes.h"
#include "IR/Attributes.h"
#include "llvm/Support/MathExtras.h"

namespace statelift {
namespace {

using namespace hlo;

bool holdsSizes(Value value) {
  return (isSigned(dtypeOf(value)) || dtypeOf(value) == DType::Bool) &&
         sizesOf(value).isFixed();
}

bool involvesFloats(Operation *op) {
  auto isFloating = [](Value value) { return isFloat(dtypeOf(value)); };
  return llvm::any_of(op->getOperands(), isFloating) ||
         llvm::any_of(op->getResults(), isFloating);
}

Sizes elementsOf(const Tensor &tensor) {
  Tensor wide = convertFaithfully(tensor, DType::Int64);
  return wide.as<int64_t>();
}

Tensor tensorOf(const Sizes &elements, Value model) {
  Tensor tensor(dtypeOf(model), shapeOf(model).vec());
  for (auto [index, element] : llvm::enumerate(elements))
    tensor.set(static_cast<int64_t>(index), element.pin());
  return tensor;
}

std::optional<bool> compare(Direction direction, Size a, Size b,
                            Guarding guarding) {
  if (direction == Direction::LE || direction == Direction::GT)
    std::swap(a, b);
  bool isEquality = direction == Direction::EQ || direction == Direction::NE;
  bool isSure = isEquality ? a.is(b) || a.isSurelyAtLeast(b + 1) ||
                                 b.isSurelyAtLeast(a + 1)
                           : a.isSurelyAtLeast(b) || b.isSurelyAtLeast(a + 1);
  if (!isSure && guarding == Guarding::Never)
    return std::nullopt;
  if (isEquality)
    return (a == b) == (direction == Direction::EQ);
  return (a >= b) == (direction == Direction::GE || direction == Direction::LE);
}

std::optional<Size> applyToOpen(ElementwiseOp op, ArrayRef<Size> x,
                                Guarding guarding) {
  switch (op.getFunction()) {
  case Function::Convert:
    return x[0];
  case Function::Negate:
    return -x[0];
  case Function::Abs:
    return maxSize(x[0], -x[0]);
  case Function::Add:
    return x[0] + x[1];
  case Function::Subtract:
    return x[0] - x[1];
  case Function::Multiply:
    return x[0] * x[1];
  case Function::Divide:
    return x[1] == 0 ? std::nullopt : std::optional(x[0] / x[1]);
  case Function::Remainder:
    return x[1] == 0 ? std::nullopt : std::optional(x[0] % x[1]);
  case Function::Minimum:
    return minSize(x[0], x[1]);
  case Function::Maximum:
    return maxSize(x[0], x[1]);
  case Function::Compare:
    return compare(cast<CompareOp>(op).getComparisonDirection(), x[0], x[1],
                   guarding);
  case Function::Select:
    return x[0].is(0) ? x[2] : x[1];
  default:
    return std::nullopt;
  }
}

/// Formulas do not wrap around or saturate, as the dtype does.
std::optional<Size> unlessItWraps(std::optional<Size> size, DType dtype) {
  unsigned bits = 8 * sizeOf(dtype);
  return size && *size >= llvm::minIntN(bits) && *size <= llvm::maxIntN(bits)
             ? size
             : std::nullopt;
}

std::optional<Size> apply(ElementwiseOp op, ArrayRef<Size> operands,
                          Guarding guarding) {
  DType dtype = dtypeOf(op->getResult(0));
  if (involvesFloats(op)) {
    std::optional<Size> result = applyToFloats(op, operands);
    return isSigned(dtype) ? unlessItWraps(result, dtype) : result;
  }
  if (llvm::all_of(operands, std::mem_fn(&Size::isFixed))) {
    SmallVector<Scalar, 3> numbers;
    for (auto [size, operand] : llvm::zip(operands, op->getOperands()))
      numbers.push_back(dtypeOf(operand) == DType::Bool
                            ? Scalar(static_cast<uint64_t>(size.pin()))
                            : Scalar(size.pin()));
    Tensor result(dtype, {});
    result.set(0, evaluateElement(op, numbers));
    return elementsOf(result).front();
  }
  // Such a number could overflow on its way into a formula.
  constexpr int64_t kHuge = int64_t{1} << 60;
  if (!isa<SelectOp, MinimumOp, MaximumOp>(op) &&
      llvm::any_of(operands, [](Size size) {
        return size.sample() < -kHuge || size.sample() > kHuge;
      }))
    return std::nullopt;
  std::optional<Size> result = applyToOpen(op, operands, guarding);
  if (dtype == DType::Bool)
    return isa<CompareOp>(op) ? result : std::nullopt;
  return unlessItWraps(result, dtype);
}

std::optional<Sizes> foldElementwise(ElementwiseOp op, ArrayRef<Sizes> operands,
                                     Guarding guarding) {
  Sizes results;
  for (size_t index = 0; index < operands[0].size(); ++index) {
    Sizes elements;
    for (const Sizes &operand : operands)
      elements.push_back(operand[index]);
    std::optional<Size> result = apply(op, elements, guarding);
    if (!result)
      return std::nullopt;
    results.push_back(*result);
  }
  return results;
}

/// This takes only a reduction of all elements by one op.
std::optional<Sizes> foldReduction(ReduceOp reduce, ArrayRef<Sizes> operands,
                                   Guarding guarding) {
  Block &body = reduce.getBody().front();
  auto combiner = dyn_cast<ElementwiseOp>(body.front());
  if (!combiner || numElements(reduce.getResult(0)) != 1 ||
      body.back().getOperand(0) != combiner->getResult(0) ||
      !llvm::equal(combiner->getOperands(), body.getArguments()))
    return std::nullopt;
  std::optional<Size> total = operands[1][0];
  for (Size term : operands[0])
    total = total ? apply(combiner, {*total, term}, guarding) : total;
  return total ? std::optional(Sizes(*total)) : std::nullopt;
}

/// Evaluates an op that only moves the elements of the operands for which
/// `isData` holds on their positions, and looks the results up.
std::optional<Sizes> foldMovement(Operation *op, ArrayRef<Sizes> operands,
                                  function_ref<bool(size_t)> isData) {
  if (sizeOf(dtypeOf(op->getResult(0))) < sizeof(int32_t))
    return std::nullopt;
  Sizes all;
  Tensors tensors;
  for (auto [index, elements] : llvm::enumerate(operands)) {
    if (!isData(index) && !elements.isFixed())
      return std::nullopt;
    Sizes positions;
    for (size_t position : llvm::seq(elements.size()))
      positions.push_back(all.size() + position);
    tensors.push_back(
        tensorOf(isData(index) ? positions : elements, op->getOperand(index)));
    all.append(elements);
  }
  return all.pick(elementsOf(evaluate(op, tensors)[0]).pin());
}

bool onlyReplaces(ScatterOp scatter) {
  Block &body = scatter.getBody().front();
  return body.back().getOperand(0) == body.getArgument(1);
}

bool isSizeList(Value value) {
  /// Longer lists are no shapes, and are left to the evaluator and its limits.
  constexpr int64_t kMaxElements = 1024;
  return (holdsSizes(value) || holdsFloatSizes(value)) &&
         numElements(value) <= kMaxElements;
}

/// Folds the slice of `value`. Up to `maxEvaluated` integer operands that are
/// no formulas, such as the result of a loop, are evaluated by themselves. That
/// pins only the sizes which they depend on, and the rest stay open.
std::optional<Sizes> foldOrEvaluate(Value value, const BackwardSlice &slice,
                                    int maxEvaluated) {
  DenseMap<Value, Sizes> known;
  auto makeKnown = [&](Value operand) {
    if (known.contains(operand))
      return true;
    if (!holdsSizes(operand) || !isSizeList(operand) || maxEvaluated-- <= 0)
      return false;
    known[operand] = elementsOf(evaluateSlice(operand, BackwardSlice(operand)));
    return true;
  };
  auto fold = [&](Operation *op) -> std::optional<Sizes> {
    if (op->getNumResults() != 1 || !isSizeList(op->getResult(0)))
      return std::nullopt;
    Value folded = op->getResult(0);
    if (auto given =
            holdsSizes(folded) ? sizesIn(folded) : floatSizesIn(folded))
      return given;
    if (!isa<ShapedOp>(op) || !llvm::all_of(op->getOperands(), makeKnown))
      return std::nullopt;
    return foldSizes(
        op,
        llvm::map_to_vector(op->getOperands(),
                            [&](Value operand) { return known.at(operand); }),
        Guarding::AsNeeded);
  };
  for (Operation *op : slice.outerOps) {
    if (std::optional<Sizes> result = fold(op))
      known[op->getResult(0)] = *result;
    else if (maxEvaluated <= 0)
      return std::nullopt;
  }
  return known.contains(value) ? std::optional(known.at(value)) : std::nullopt;
}

} // namespace

std::optional<Sizes> sizesIn(Value value) {
  if (auto sizes = value.getDefiningOp<SizesOp>())
    return sizes.getElements();
  DenseElementsAttr constant = constantOf(value);
  if (!constant || !holdsSizes(value))
    return std::nullopt;
  return elementsOf(toTensor(constant));
}

std::optional<Sizes> foldSizes(Operation *op, ArrayRef<Sizes> operands,
                               Guarding guarding) {
  if (!isa<ShapedOp>(op) || !canEvaluate(op) || op->getNumResults() != 1)
    return std::nullopt;
  Value result = op->getResult(0);
  if (!holdsSizes(result) &&
      !(guarding == Guarding::AsNeeded && holdsFloatSizes(result)))
    return std::nullopt;
  if (!involvesFloats(op) &&
      llvm::all_of(operands, std::mem_fn(&Sizes::isFixed))) {
    Tensors tensors;
    for (auto [elements, operand] : llvm::zip(operands, op->getOperands()))
      tensors.push_back(tensorOf(elements, operand));
    return elementsOf(evaluate(op, tensors)[0]);
  }
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return foldElementwise(elementwise, operands, guarding);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return foldReduction(reduce, operands, guarding);
  if (isa<BroadcastOp, ConcatenateOp, PadOp, ReshapeOp, ReverseOp, SliceOp,
          TransposeOp>(op))
    return foldMovement(op, operands, [](size_t) { return true; });
  if (isa<DynamicSliceOp, DynamicUpdateSliceOp, GatherOp>(op))
    return foldMovement(op, operands, [&](size_t index) {
      return index < (isa<DynamicUpdateSliceOp>(op) ? 2 : 1);
    });
  if (auto scatter = dyn_cast<ScatterOp>(op); scatter && onlyReplaces(scatter))
    return foldMovement(op, operands, [](size_t index) { return index != 1; });
  return std::nullopt;
}

std::optional<Sizes> foldSlice(Value value, const BackwardSlice &slice) {
  return foldOrEvaluate(value, slice, /*maxEvaluated=*/0);
}

Sizes evaluateSizes(Value value, const BackwardSlice &slice) {
  // Each evaluation may take as long as that of the whole slice.
  constexpr int kMaxEvaluated = 8;
  std::optional<Sizes> elements = foldOrEvaluate(value, slice, kMaxEvaluated);
  return elements ? *elements : elementsOf(evaluateSlice(value, slice));
}

} // namespace statelift
