// The float32 functions that models spend their time in are series, inline and
// in all lanes at once, good to a few units in the last place. The others are
// calls of the C library, a lane at a time.

#include "Engine/Codegen/Lanes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

namespace statelift::engine {
namespace {

using arith::CmpFPredicate;
using hlo::Function;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;
/// ln 2 in two parts. The first is short, so that its multiples are exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

class Float32Math {
public:
  Float32Math(LaneBuilder &b, Value model) : b(b), model(model) {}

  Value exp(Value x) {
    auto [excess, power] = reduce(clamp(x, -104, 89));
    // In two factors, since 2^power itself may not be a normal float.
    Value half = b.make<arith::ShRSIOp>(power, b.integerLike(power, 1));
    Value scale = twoTo(half);
    return multiply(b.multiplyAdd(excess, scale, scale),
                    twoTo(b.make<arith::SubIOp>(power, half)));
  }

  Value expm1(Value x) {
    Value near = expm1Within(clamp(x, -18, 18));
    return select(is(CmpFPredicate::OGT, x, 18), exp(x),
                  select(is(CmpFPredicate::OEQ, x, 0), x, near));
  }

  Value tanh(Value x) {
    Value grown =
        expm1Within(multiply(clamp(b.make<math::AbsFOp>(x), 0, 10), number(2)));
    return b.make<math::CopySignOp>(divide(grown, add(grown, number(2))), x);
  }

  Value log(Value x) {
    // x = m * 2^e, with m between the roots of 1/2 and of 2.
    Value tiny = is(CmpFPredicate::OLT, x, std::numeric_limits<float>::min());
    Value bits = toBits(select(tiny, multiply(x, number(0x1p24)), x));
    Value e = b.make<arith::ShRSIOp>(
        b.make<arith::SubIOp>(bits, toBits(number(std::numbers::sqrt2 / 2))),
        b.integerLike(bits, kMantissaBits));
    Value m = fromBits(b.make<arith::SubIOp>(
        bits, b.make<arith::ShLIOp>(e, b.integerLike(e, kMantissaBits))));
    Value exponent = add(b.make<arith::SIToFPOp>(model.getType(), e),
                         select(tiny, number(-24), number(0)));

    // log m = 2 artanh s.
    Value s = divide(add(m, number(-1)), add(m, number(1)));
    Value square = multiply(s, s);
    Value rest = b.multiplyAdd(multiply(s, square),
                               series(square, {2. / 3, 2. / 5, 2. / 7, 2. / 9}),
                               multiply(exponent, number(kLn2Low)));
    Value result =
        b.multiplyAdd(exponent, number(kLn2High), add(add(s, s), rest));
    result = select(is(CmpFPredicate::OEQ, x, kInfinity), x, result);
    result = select(is(CmpFPredicate::OEQ, x, 0), number(-kInfinity), result);
    return select(is(CmpFPredicate::ULT, x, 0),
                  number(std::numeric_limits<double>::quiet_NaN()), result);
  }

  Value log1p(Value x) {
    // The ratio makes up for what the sum has rounded away.
    Value sum = add(x, number(1));
    Value corrected = multiply(log(sum), divide(x, add(sum, number(-1))));
    return select(b.make<arith::OrIOp>(is(CmpFPredicate::OEQ, sum, 1),
                                       is(CmpFPredicate::OEQ, x, kInfinity)),
                  x, corrected);
  }

private:
  /// Gives `excess` and the integer `power` with exp x = (1 + excess) *
  /// 2^power.
  std::pair<Value, Value> reduce(Value x) {
    // Adding this leaves the nearest integer in the lowest bits.
    Value shifter = number(0x1.8p23);
    Value shifted = b.multiplyAdd(x, number(std::numbers::log2e), shifter);
    Value n = b.make<arith::SubFOp>(shifted, shifter);
    Value r = b.multiplyAdd(n, number(-kLn2Low),
                            b.multiplyAdd(n, number(-kLn2High), x));
    Value tail =
        series(r, {1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040});
    return {b.multiplyAdd(multiply(r, r), tail, r),
            b.make<arith::SubIOp>(toBits(shifted), toBits(shifter))};
  }

  /// For `x` whose exponential is a normal float.
  Value expm1Within(Value x) {
    auto [excess, power] = reduce(x);
    Value scale = twoTo(power);
    return b.multiplyAdd(excess, scale, add(scale, number(-1)));
  }

  /// Estrin's scheme, which waits for fewer steps than Horner's. The constant
  /// term comes first.
  Value series(Value x, ArrayRef<double> coefficients) {
    auto terms =
        llvm::map_to_vector(coefficients, [&](double c) { return number(c); });
    for (; terms.size() > 1; x = multiply(x, x)) {
      SmallVector<Value> paired;
      for (size_t i = 0; i < terms.size(); i += 2)
        paired.push_back(i + 1 < terms.size()
                             ? b.multiplyAdd(terms[i + 1], x, terms[i])
                             : terms[i]);
      terms.assign(paired);
    }
    return terms[0];
  }

  /// NaN stays NaN.
  Value clamp(Value x, double low, double high) {
    x = select(is(CmpFPredicate::OGT, x, high), number(high), x);
    return select(is(CmpFPredicate::OLT, x, low), number(low), x);
  }

  Value twoTo(Value power) {
    Value biased =
        b.make<arith::AddIOp>(power, b.integerLike(power, kExponentBias));
    return fromBits(
        b.make<arith::ShLIOp>(biased, b.integerLike(power, kMantissaBits)));
  }

  Value toBits(Value x) {
    return b.make<arith::BitcastOp>(b.registerType(DType::Int32, b.lanesOf(x)),
                                    x);
  }
  Value fromBits(Value bits) {
    return b.make<arith::BitcastOp>(model.getType(), bits);
  }
  Value number(double value) { return b.floatLike(model, value); }
  Value add(Value x, Value y) { return b.make<arith::AddFOp>(x, y); }
  Value multiply(Value x, Value y) { return b.make<arith::MulFOp>(x, y); }
  Value divide(Value x, Value y) { return b.make<arith::DivFOp>(x, y); }
  Value select(Value c, Value x, Value y) {
    return b.make<arith::SelectOp>(c, x, y);
  }
  Value is(CmpFPredicate predicate, Value x, double bound) {
    return b.make<arith::CmpFOp>(predicate, x, number(bound));
  }

  LaneBuilder &b;
  Value model;
};

struct Implementation {
  Function function;
  StringLiteral cName;
  Value (Float32Math::*series)(Value);
};

constexpr Implementation kImplementations[] = {
    {Function::Exp, "exp", &Float32Math::exp},
    {Function::Expm1, "expm1", &Float32Math::expm1},
    {Function::Log, "log", &Float32Math::log},
    {Function::Log1p, "log1p", &Float32Math::log1p},
    {Function::Tanh, "tanh", &Float32Math::tanh},
    {Function::Atan2, "atan2", nullptr},
    {Function::Cos, "cos", nullptr},
    {Function::Power, "pow", nullptr},
    {Function::Remainder, "fmod", nullptr},
    {Function::Sin, "sin", nullptr},
    {Function::Tan, "tan", nullptr},
};

} // namespace

Value LaneBuilder::transcendental(Function function, ArrayRef<Value> operands) {
  Value x = operands[0];
  if (function == Function::Logistic) {
    Value one = floatLike(x, 1);
    Value decay = transcendental(Function::Exp, make<arith::NegFOp>(x));
    return make<arith::DivFOp>(one, make<arith::AddFOp>(one, decay));
  }
  const Implementation &how =
      *std::ranges::find(kImplementations, function, &Implementation::function);
  Type element = getElementTypeOrSelf(x);
  if (element.isF32() && how.series)
    return (Float32Math(*this, x).*how.series)(x);
  SmallVector<Value> results;
  for (int64_t i = 0; i < lanesOf(x); ++i)
    results.push_back(call(
        (how.cName + (element.isF32() ? "f" : "")).str(), element,
        llvm::map_to_vector(operands, [&](Value v) { return lane(v, i); })));
  return fromLanes(results);
}

} // namespace statelift::engine
