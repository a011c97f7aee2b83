#include "Dialect/Statelift/Ops.h"
#include "Evaluator/SizeFolding.h"
#include "Lowering/Builder/Builder.h"
#include "Lowering/Builder/StrictFloat.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

/// Converts both terms to tensors of one dtype and one shape.
std::pair<Expr, Expr> align(const Term &a, const Term &b) {
  Expr x = a.expr ? a.expr : like(b.expr, a);
  Expr y = b.expr ? b.expr : like(a.expr, b);
  require(x.dtype() == y.dtype(), ErrorKind::Unsupported, "the dtypes ",
          x.dtype(), " and ", y.dtype(), " differ");
  Sizes shape = broadcastShapes(x.sizes(), y.sizes());
  return {broadcastTo(x, shape), broadcastTo(y, shape)};
}

template <typename Op>
Expr unary(const Expr &x) {
  if (isComplex(x.dtype()))
    return applyComplex(Op().getFunction(), x);
  return x.emitter().make<Op>(x.dtype(), {}, x.value());
}

template <typename Op>
Expr binary(const Term &a, const Term &b) {
  auto [x, y] = align(a, b);
  if (isComplex(x.dtype()))
    return applyComplex(Op().getFunction(), x, y);
  return x.emitter().make<Op>(x.dtype(), {}, x.value(), y.value());
}

Expr compare(Direction direction, const Term &a, const Term &b) {
  auto [x, y] = align(a, b);
  if (isComplex(x.dtype()) && direction == Direction::EQ)
    return (real(x) == real(y)) & (imag(x) == imag(y));
  if (isComplex(x.dtype()) && direction == Direction::NE)
    return ~(x == y);
  return x.emitter().make<CompareOp>(DType::Bool, {}, x.value(), y.value(),
                                     direction);
}

/// Returns the quotient rounded down, if `a` and `b` are sizes, some of them
/// open, and `b` is positive. It is a formula, with no test of the remainder.
Expr floorDivideSizes(const Expr &a, const Expr &b) {
  auto isOpen = [](const Expr &x) {
    return isSigned(x.dtype()) && x.value().getDefiningOp<SizesOp>();
  };
  if (!isOpen(a) && !isOpen(b))
    return {};
  auto [x, y] = align(a, b);
  std::optional<Sizes> quotients = sizesIn(x.value());
  std::optional<Sizes> divisors = sizesIn(y.value());
  if (!quotients || !divisors ||
      llvm::any_of(*divisors, [](Size divisor) { return divisor < 1; }))
    return {};
  for (auto [quotient, divisor] : llvm::zip(*quotients, *divisors))
    quotient = floorDiv(quotient, divisor);
  return reshape(a.emitter().vector(*quotients, a.dtype()), x.sizes());
}

} // namespace

Expr Term::toExpr(Emitter &emit, DType dtype) const {
  if (expr)
    return expr;
  const auto *size = std::get_if<Size>(&literal);
  if (!size)
    return emit.scalar(std::get<Scalar>(literal), dtype);
  // Like any literal, it wraps or rounds to the dtype.
  return size->isFixed() ? emit.scalar(size->pin(), dtype)
                         : convert(emit.number(*size, DType::Int64), dtype);
}

Sizes broadcastShapes(const Sizes &a, const Sizes &b) {
  Sizes shape = a.size() >= b.size() ? a : b;
  for (auto [size, other] : llvm::zip(
           llvm::reverse(shape), llvm::reverse(a.size() >= b.size() ? b : a))) {
    // The tests that need no guard come first.
    if (other.is(1) || (!size.is(1) && (size == other || other == 1)))
      continue;
    require(size == 1, "the shapes ", a, " and ", b,
            " do not broadcast together");
    size = other;
  }
  return shape;
}

double largestFinite(DType dtype) {
  switch (dtype) {
  case DType::Float16:
    return 65504;
  case DType::BFloat16:
    return 0x1.FEp127;
  case DType::Float32:
    return std::numeric_limits<float>::max();
  default:
    return std::numeric_limits<double>::max();
  }
}

Expr like(const Expr &model, Term value) {
  return broadcastTo(
      convert(value.toExpr(model.emitter(), model.dtype()), model.dtype()),
      model.sizes());
}

Expr operator+(Term a, Term b) { return binary<AddOp>(a, b); }
Expr operator-(Term a, Term b) { return binary<SubtractOp>(a, b); }
Expr operator*(Term a, Term b) { return binary<MultiplyOp>(a, b); }
Expr operator/(Term a, Term b) { return binary<DivideOp>(a, b); }
Expr operator%(Term a, Term b) { return binary<RemainderOp>(a, b); }
Expr operator&(Term a, Term b) { return binary<AndOp>(a, b); }
Expr operator|(Term a, Term b) { return binary<OrOp>(a, b); }
Expr operator^(Term a, Term b) { return binary<XorOp>(a, b); }
Expr operator<<(Expr a, Term b) { return binary<ShiftLeftOp>(a, b); }
Expr operator>>(Expr a, Term b) {
  return isSigned(a.dtype()) ? binary<ShiftRightArithmeticOp>(a, b)
                             : binary<ShiftRightLogicalOp>(a, b);
}
Expr operator==(Term a, Term b) { return compare(Direction::EQ, a, b); }
Expr operator!=(Term a, Term b) { return compare(Direction::NE, a, b); }
Expr operator<(Term a, Term b) { return compare(Direction::LT, a, b); }
Expr operator<=(Term a, Term b) { return compare(Direction::LE, a, b); }
Expr operator>(Term a, Term b) { return compare(Direction::GT, a, b); }
Expr operator>=(Term a, Term b) { return compare(Direction::GE, a, b); }
Expr operator-(Expr x) { return unary<NegateOp>(x); }
Expr operator~(Expr x) { return unary<NotOp>(x); }

Expr max(Term a, Term b) { return binary<MaximumOp>(a, b); }
Expr min(Term a, Term b) { return binary<MinimumOp>(a, b); }
Expr clamp(Expr x, Term low, Term high) { return max(min(x, high), low); }
Expr pow(Term base, Term exponent) { return binary<PowerOp>(base, exponent); }
Expr atan2(Term y, Term x) { return binary<Atan2Op>(y, x); }

Expr select(Expr condition, Term a, Term b) {
  require(condition.dtype() == DType::Bool, ErrorKind::Unsupported,
          "the condition is not bool");
  auto [x, y] = align(a, b);
  Sizes shape = broadcastShapes(condition.sizes(), x.sizes());
  Value mask = broadcastTo(condition, shape).value();
  return mapParts(broadcastTo(x, shape), broadcastTo(y, shape),
                  [&](Expr p, Expr q) {
                    return p.emitter().make<SelectOp>(p.dtype(), {}, mask,
                                                      p.value(), q.value());
                  });
}

Expr abs(Expr x) {
  return kindOf(x.dtype()) == Kind::Unsigned ? x : unary<AbsOp>(x);
}
Expr ceil(Expr x) { return unary<CeilOp>(x); }
Expr cos(Expr x) { return unary<CosOp>(x); }
Expr exp(Expr x) { return unary<ExpOp>(x); }
Expr expm1(Expr x) { return unary<Expm1Op>(x); }
Expr floor(Expr x) { return unary<FloorOp>(x); }
Expr log(Expr x) { return unary<LogOp>(x); }
Expr log1p(Expr x) { return unary<Log1pOp>(x); }
Expr logistic(Expr x) { return unary<LogisticOp>(x); }
Expr round(Expr x) { return isInteger(x.dtype()) ? x : unary<RoundOp>(x); }
Expr rsqrt(Expr x) { return unary<RsqrtOp>(x); }
Expr sin(Expr x) { return unary<SinOp>(x); }
Expr sqrt(Expr x) { return unary<SqrtOp>(x); }
Expr tan(Expr x) { return unary<TanOp>(x); }
Expr tanh(Expr x) { return unary<TanhOp>(x); }
Expr square(Expr x) { return x * x; }
Expr isNan(Expr x) { return x != x; }
Expr replaceNan(Expr x, Term value) {
  return isFloat(x.dtype()) ? select(isNan(x), value, x) : x;
}
Expr isInfinite(Expr x) { return abs(x) == kInfinity; }
Expr isFinite(Expr x) { return abs(x) < kInfinity; }

Expr withSignOf(Expr magnitude, Expr x) {
  Expr hasSignBit = bitcast(x, *findDType(Kind::Signed, sizeOf(x.dtype()))) < 0;
  return select(hasSignBit, -magnitude, magnitude);
}

Expr floorDivide(Expr a, Expr b) {
  if (isFloat(a.dtype()))
    return floor(strictQuotient(a, b));
  if (Expr quotient = floorDivideSizes(a, b))
    return quotient;
  return a / b - convert((a % b != 0) & ((a < 0) != (b < 0)), a.dtype());
}

Expr floorModulo(Expr a, Expr b) {
  if (Expr quotient = floorDivideSizes(a, b))
    return a - quotient * b;
  Expr rest = a % b;
  return select((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest);
}

Expr sign(Expr x) {
  if (isComplex(x.dtype()))
    return select(x == 0, 0,
                  mapParts(x, [&](Expr part) { return part / abs(x); }));
  return select(x > 0, 1, select(x < 0, -1, select(x == 0, 0, x)));
}

Expr polynomial(Expr x, ArrayRef<double> coefficients) {
  Expr sum = like(x, coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

Expr convert(Expr x, DType dtype) {
  if (x.dtype() == dtype)
    return x;
  if (dtype == DType::Bool)
    return x != 0;
  if (isComplex(dtype))
    return complex(convert(real(x), partOf(dtype)),
                   convert(imag(x), partOf(dtype)));
  if (isComplex(x.dtype()))
    return convert(real(x), dtype);
  return x.emitter().make<ConvertOp>(dtype, {}, x.value());
}

Expr bitcast(Expr x, DType dtype) {
  return x.dtype() == dtype ? x
                            : x.emitter().make<BitcastOp>(dtype, {}, x.value());
}

} // namespace statelift::lowering
