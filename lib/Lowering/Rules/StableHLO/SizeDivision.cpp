#include "Lowering/Rules/StableHLO/SizeDivision.h"

#include "Evaluator/SizeFolding.h"

namespace statelift::lowering::stablehlo {
namespace {

using hlo::Direction;

bool holds(Value value, Size expected) {
  std::optional<Size> size = value ? sizeIn(value) : std::nullopt;
  return size && size->is(expected);
}

/// Returns what `flag` compares with `bound` in this way, or null.
Value comparedBy(Value flag, Direction direction, Size bound) {
  auto op = flag ? flag.getDefiningOp<hlo::CompareOp>() : nullptr;
  return op && op.getComparisonDirection() == direction &&
                 holds(op.getRhs(), bound)
             ? op.getLhs()
             : Value();
}

} // namespace

std::optional<Size> sizeIn(Value value) {
  std::optional<Sizes> elements =
      rankOf(value) == 0 ? sizesIn(value) : std::nullopt;
  return elements ? std::optional(elements->front()) : std::nullopt;
}

Size signOfSize(Size size) { return maxSize(minSize(size, 1), -1); }

std::optional<SizeDivision> SizeDivision::of(const Expr &a, const Expr &b) {
  std::optional<Size> dividend = sizeIn(a.value());
  std::optional<Size> divisor = sizeIn(b.value());
  if (!dividend || !divisor || !divisor->isSurelyAtLeast(1))
    return std::nullopt;
  return {{*dividend, *divisor}};
}

Expr SizeDivision::mend(const Expr &condition, const Expr &mended,
                        const Expr &plain) const {
  auto both = condition.value().getDefiningOp<hlo::AndOp>();
  if (!both || !isSigned(plain.dtype()) || mended.dtype() != plain.dtype())
    return {};
  std::optional<Size> first = sizeIn(mended.value());
  std::optional<Size> second = sizeIn(plain.value());
  Size remainder = dividend % divisor;
  if (!first || !second ||
      !holds(comparedBy(both.getRhs(), Direction::NE, 0), remainder))
    return {};
  // Where there is a remainder, each of these says that the dividend is
  // negative.
  Value signs = both.getLhs();
  if (!holds(signs, dividend < 0) &&
      !holds(comparedBy(signs, Direction::NE, 1), signOfSize(dividend)) &&
      !holds(comparedBy(comparedBy(signs, Direction::NE, 0), Direction::LT, 0),
             remainder))
    return {};
  // This is 1 if the condition holds, and otherwise 0.
  Size isMended = dividend / divisor - floorDiv(dividend, divisor);
  return plain.emitter().number(*second + isMended * (*first - *second),
                                plain.dtype());
}

} // namespace statelift::lowering::stablehlo
