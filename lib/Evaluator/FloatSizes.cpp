#include "Evaluator/FloatSizes.h"

#include "Sizes/SizeSpace.h"

#include <bit>

namespace statelift {
namespace {

using namespace hlo;

std::optional<Size> step(FloatStep kind, std::optional<Size> lhs,
                         Size rhs = 0) {
  return lhs ? SizeSpace::current().floatStep(kind, *lhs, rhs) : lhs;
}

std::optional<Size> compare(Direction direction, Size a, Size b) {
  if (direction == Direction::GT || direction == Direction::LE)
    std::swap(a, b);
  bool isEquality = direction == Direction::EQ || direction == Direction::NE;
  std::optional<Size> flag =
      step(isEquality ? FloatStep::IsEqual : FloatStep::IsLess, a, b);
  // No step takes NaN, so the other directions are the negations of these.
  bool isNegated = direction == Direction::NE || direction == Direction::GE ||
                   direction == Direction::LE;
  return flag ? std::optional<Size>((*flag == 1) != isNegated) : flag;
}

std::optional<FloatStep> stepOf(Function function) {
  constexpr std::pair<Function, FloatStep> kSteps[] = {
      {Function::Floor, FloatStep::Floor},
      {Function::Ceil, FloatStep::Ceil},
      {Function::Round, FloatStep::RoundToEven},
      {Function::Sqrt, FloatStep::Sqrt},
      {Function::Add, FloatStep::Add},
      {Function::Subtract, FloatStep::Subtract},
      {Function::Multiply, FloatStep::Multiply},
      {Function::Divide, FloatStep::Divide},
      {Function::Minimum, FloatStep::Min},
      {Function::Maximum, FloatStep::Max}};
  for (auto [known, kind] : kSteps)
    if (known == function)
      return kind;
  return std::nullopt;
}

} // namespace

bool holdsFloatSizes(Value value) {
  DType dtype = dtypeOf(value);
  return (dtype == DType::Float32 || dtype == DType::Float64) &&
         SizeSpace::find() && SizeSpace::current().allowsFloats &&
         sizesOf(value).isFixed();
}

std::optional<Sizes> floatSizesIn(Value value) {
  DenseElementsAttr constant = constantOf(value);
  if (!constant)
    return std::nullopt;
  Sizes elements;
  for (const APFloat &number : constant.getValues<APFloat>())
    elements.push_back(std::bit_cast<int64_t>(number.convertToDouble()));
  return elements;
}

std::optional<Size> applyToFloats(ElementwiseOp op, ArrayRef<Size> x) {
  if (isa<SelectOp>(op))
    return x[0].is(0) ? x[2] : x[1];
  if (auto comparison = dyn_cast<CompareOp>(*op))
    return compare(comparison.getComparisonDirection(), x[0], x[1]);
  DType dtype = dtypeOf(op->getResult(0));
  std::optional<Size> wide;
  if (isa<ConvertOp>(op) && !isFloat(dtype))
    return isSigned(dtype) ? step(FloatStep::ToInteger, x[0]) : std::nullopt;
  if (isa<ConvertOp>(op))
    wide = isFloat(dtypeOf(op->getOperand(0)))
               ? x[0]
               : step(FloatStep::FromInteger, x[0]);
  else if (isa<NegateOp>(op))
    wide = step(FloatStep::Multiply, x[0], std::bit_cast<int64_t>(-1.0));
  else if (std::optional<FloatStep> kind = stepOf(op.getFunction()))
    wide = step(*kind, x[0], x.size() > 1 ? x[1] : 0);
  return dtype == DType::Float32 ? step(FloatStep::RoundToFloat32, wide) : wide;
}

} // namespace statelift
