// The functions that models spend their time in are series, inline and in all
// lanes at once, good to a few units in the last place. The others are calls of
// the C library, a lane at a time.

#include "Base/Approximations.h"
#include "Engine/Codegen/Lanes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

namespace statelift::engine {
namespace {

using arith::CmpFPredicate;
using hlo::Function;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
/// Constants in two parts. The first is short, so that its multiples are exact.
constexpr double kLn2High = 355.0 / 512;
constexpr double kLn2Low = -2.1219444005469057e-4;
/// Half of pi in four parts. The first three have 30 bits.
constexpr double kHalfPi[] = {0x1.921fb54p+0, 0x1.10b46118p-30, 0x1.313198ap-61,
                              0x1.701b839a25205p-92};
/// Up to this angle, the multiples of those three parts are exact.
constexpr double kMaxAngle = 0x1p23;

struct Format {
  DType bits;
  int mantissaBits;
  int exponentBias;
  /// Beyond this, expm1 is -1 or exp.
  double expm1Limit;
  int logTerms;
  const Approximation &exp, &sin, &cos, &atan;
};

constexpr Format kFloat32{DType::Int32, 23,     127,    18,     4,
                          kExp32,       kSin32, kCos32, kAtan32};
constexpr Format kFloat64{DType::Int64, 52,     1023,   40,     10,
                          kExp64,       kSin64, kCos64, kAtan64};

/// An angle as `rest + turns * pi / 2`, with `rest` within an eighth of a turn.
/// Only the two lowest bits of the integer `turns` are meaningful.
struct Quadrant {
  Value rest, turns;
};

/// Functions of values that have the type of `model`.
class Series {
public:
  Series(LaneBuilder &b, Value model)
      : b(b), model(model),
        format(getElementTypeOrSelf(model).isF32() ? kFloat32 : kFloat64) {}

  Value exp(Value x) {
    auto [excess, power] = reduce(clampExponent(x));
    // The power above the largest has no float, and is reached by doubling.
    Value most = atMost(power, shift() + format.exponentBias);
    Value result = multiply(add(excess, number(1)), twoTo(most));
    return b.multiplyAdd(result, subtract(power, most), result);
  }

  Value expm1(Value x) {
    Value near = expm1Within(clamp(x, format.expm1Limit));
    return select(is(CmpFPredicate::OGT, x, format.expm1Limit), exp(x),
                  select(is(CmpFPredicate::OEQ, x, 0), x, near));
  }

  Value logistic(Value x) {
    // Where the power of two overflows, the result underflows anyway.
    auto [excess, power] = reduce(clampExponent(b.make<arith::NegFOp>(x)));
    return divide(number(1), b.multiplyAdd(add(excess, number(1)), twoTo(power),
                                           number(1)));
  }

  Value tanh(Value x) {
    // Beyond the approximation's interval this is a line, which soon passes 1.
    if (&format == &kFloat32)
      return clamp(
          multiply(x, evaluate(kTanh32, atMost(multiply(x, x), kTanh32.high))),
          1);
    Value size = atMost(b.make<math::AbsFOp>(x), format.expm1Limit);
    Value grown = expm1Within(add(size, size));
    return b.make<math::CopySignOp>(divide(grown, add(grown, number(2))), x);
  }

  Value log(Value x) {
    // x = m * 2^e, with m between the roots of 1/2 and of 2. A denormal number
    // has no such bits, but compares equal to zero.
    Value bits = toBits(x);
    Value e = b.make<arith::ShRSIOp>(
        b.make<arith::SubIOp>(bits, toBits(number(std::numbers::sqrt2 / 2))),
        b.integerLike(bits, format.mantissaBits));
    Value m = fromBits(b.make<arith::SubIOp>(
        bits, b.make<arith::ShLIOp>(e, b.integerLike(e, format.mantissaBits))));
    Value exponent = b.make<arith::SIToFPOp>(
        model.getType(), b.convert(e, format.bits, DType::Int32));

    // log m = 2 artanh s.
    Value s = divide(add(m, number(-1)), add(m, number(1)));
    Value square = multiply(s, s);
    SmallVector<double> terms;
    for (int i = format.logTerms; i > 0; --i)
      terms.push_back(2.0 / (2 * i + 1));
    Value rest = b.multiplyAdd(multiply(s, square), polynomial(square, terms),
                               multiply(exponent, number(kLn2Low)));
    Value result =
        b.multiplyAdd(exponent, number(kLn2High), add(add(s, s), rest));
    result = select(is(CmpFPredicate::OEQ, x, kInfinity), x, result);
    result = select(is(CmpFPredicate::OEQ, x, 0), number(-kInfinity), result);
    return select(is(CmpFPredicate::ULT, x, 0), number(kNaN), result);
  }

  Value log1p(Value x) {
    // The ratio makes up for what the sum has rounded away.
    Value sum = add(x, number(1));
    Value corrected = multiply(log(sum), divide(x, add(sum, number(-1))));
    return select(b.make<arith::OrIOp>(is(CmpFPredicate::OEQ, sum, 1),
                                       is(CmpFPredicate::OEQ, x, kInfinity)),
                  x, corrected);
  }

  /// It takes float32s that have been widened, and is accurate only to
  /// float32's precision.
  Value pow(Value x, Value y) {
    Value size = b.make<math::AbsFOp>(x);
    Value result = exp(multiply(y, log(size)));
    result = select(is(CmpFPredicate::OEQ, size, 1), size, result);
    auto hasFraction = [&](Value v) {
      return b.make<arith::CmpFOp>(CmpFPredicate::UNE, v,
                                   b.make<math::FloorOp>(v));
    };
    Value signedResult = select(hasFraction(multiply(y, number(0.5))),
                                b.make<math::CopySignOp>(result, x), result);
    Value isImaginary = b.make<arith::AndIOp>(
        is(CmpFPredicate::OLT, x, 0), is(CmpFPredicate::OGT, x, -kInfinity));
    return select(is(CmpFPredicate::OEQ, y, 0), number(1),
                  select(hasFraction(y),
                         select(isImaginary, number(kNaN), result),
                         signedResult));
  }

  Value atan2(Value y, Value x) {
    Value across = b.make<math::AbsFOp>(x);
    Value up = b.make<math::AbsFOp>(y);
    Value isSteep = b.make<arith::CmpFOp>(CmpFPredicate::OGT, up, across);
    // Two zeros have the slope 0, and two infinities the slope 1.
    Value slope = select(
        b.make<arith::CmpFOp>(CmpFPredicate::OEQ, up, across),
        select(is(CmpFPredicate::OEQ, up, 0), number(0), number(1)),
        divide(select(isSteep, across, up), select(isSteep, up, across)));
    Value angle =
        multiply(slope, evaluate(format.atan, multiply(slope, slope)));
    angle =
        select(isSteep, subtract(number(std::numbers::pi / 2), angle), angle);
    Value bits = toBits(x);
    Value pointsLeft = b.make<arith::CmpIOp>(arith::CmpIPredicate::slt, bits,
                                             b.integerLike(bits, 0));
    return b.make<math::CopySignOp>(
        select(pointsLeft, subtract(number(std::numbers::pi), angle), angle),
        y);
  }

  /// `x` must be a float64 within kMaxAngle.
  Quadrant quadrantOf(Value x) {
    Value shifter = number(std::ldexp(1.5, format.mantissaBits));
    Value shifted = b.multiplyAdd(x, number(2 * std::numbers::inv_pi), shifter);
    Value turns = subtract(shifted, shifter);
    for (double part : kHalfPi)
      x = b.multiplyAdd(turns, number(-part), x);
    return {x, toBits(shifted)};
  }

  /// `function` is the sine, the cosine or the tangent.
  Value circular(Function function, Quadrant angle) {
    auto [rest, turns] = angle;
    Value square = multiply(rest, rest);
    Value sine = multiply(rest, evaluate(format.sin, square));
    Value cosine = evaluate(format.cos, square);
    Value one = b.integerLike(turns, 1);
    if (function == Function::Cos)
      turns = b.make<arith::AddIOp>(turns, one);
    Value isOdd = b.make<arith::CmpIOp>(arith::CmpIPredicate::eq,
                                        b.make<arith::AndIOp>(turns, one), one);
    Value result = select(isOdd, cosine, sine);
    if (function == Function::Tan)
      return divide(result, select(isOdd, b.make<arith::NegFOp>(sine), cosine));
    // Half a turn changes the sign.
    Value sign = b.make<arith::ShLIOp>(
        b.make<arith::ShRUIOp>(turns, one),
        b.integerLike(turns, 8 * sizeOf(format.bits) - 1));
    return fromBits(b.make<arith::XOrIOp>(toBits(result), sign));
  }

private:
  /// Adding this number leaves the nearest integer in the lowest bits, with the
  /// bias of an exponent.
  double shift() const {
    return std::ldexp(1.5, format.mantissaBits) + format.exponentBias;
  }

  /// Clamps `x` to where exp has just become zero or infinite.
  Value clampExponent(Value x) {
    return atLeast(atMost(x, (format.exponentBias + 1.25) * std::numbers::ln2),
                   -format.exponentBias * std::numbers::ln2);
  }

  /// Returns `excess` and the shifted `power` with exp x = (1 + excess) *
  /// 2^power.
  std::pair<Value, Value> reduce(Value x) {
    Value power =
        b.multiplyAdd(x, number(std::numbers::log2e), number(shift()));
    Value n = subtract(power, number(shift()));
    Value r = b.multiplyAdd(n, number(-kLn2Low),
                            b.multiplyAdd(n, number(-kLn2High), x));
    return {b.multiplyAdd(multiply(r, r), evaluate(format.exp, r), r), power};
  }

  /// The exponential of `x` must be a normal float.
  Value expm1Within(Value x) {
    auto [excess, power] = reduce(x);
    Value scale = twoTo(power);
    return b.multiplyAdd(excess, scale, add(scale, number(-1)));
  }

  Value evaluate(const Approximation &function, Value x) {
    Value numerator = polynomial(x, function.numerator());
    return function.denominatorDegree == 0
               ? numerator
               : divide(numerator, polynomial(x, function.denominator()));
  }

  /// Horner's scheme on pairs of terms, which halves the steps that wait for
  /// each other. The highest power comes first.
  Value polynomial(Value x, std::span<const double> coefficients) {
    auto pairAt = [&](size_t i) {
      return b.multiplyAdd(number(coefficients[i]), x,
                           number(coefficients[i + 1]));
    };
    size_t next = 2 - coefficients.size() % 2;
    Value sum = next == 1 ? number(coefficients[0]) : pairAt(0);
    for (Value square = multiply(x, x); next < coefficients.size(); next += 2)
      sum = b.multiplyAdd(sum, square, pairAt(next));
    return sum;
  }

  /// NaN stays NaN.
  Value atMost(Value x, double limit) {
    return select(is(CmpFPredicate::OGT, x, limit), number(limit), x);
  }
  Value atLeast(Value x, double limit) {
    return select(is(CmpFPredicate::OLT, x, limit), number(limit), x);
  }
  Value clamp(Value x, double limit) {
    return atLeast(atMost(x, limit), -limit);
  }

  /// Takes a shifted power. Just beyond the normal floats, the result is zero
  /// or infinite.
  Value twoTo(Value power) {
    Value bits = toBits(power);
    return fromBits(
        b.make<arith::ShLIOp>(bits, b.integerLike(bits, format.mantissaBits)));
  }

  Value toBits(Value x) {
    return b.make<arith::BitcastOp>(b.registerType(format.bits, b.lanesOf(x)),
                                    x);
  }
  Value fromBits(Value bits) {
    return b.make<arith::BitcastOp>(model.getType(), bits);
  }
  Value number(double value) { return b.floatLike(model, value); }
  Value add(Value x, Value y) { return b.make<arith::AddFOp>(x, y); }
  Value subtract(Value x, Value y) { return b.make<arith::SubFOp>(x, y); }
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
  const Format &format;
};

Value callByLanes(LaneBuilder &b, StringRef name, ArrayRef<Value> operands) {
  Type element = getElementTypeOrSelf(operands[0]);
  SmallVector<Value> results;
  for (int64_t i = 0; i < b.lanesOf(operands[0]); ++i)
    results.push_back(b.call(
        (name + (element.isF32() ? "f" : "")).str(), element,
        llvm::map_to_vector(operands, [&](Value v) { return b.lane(v, i); })));
  return b.fromLanes(results);
}

Value widened(LaneBuilder &b, Value x) {
  return b.convert(x, DType::Float32, DType::Float64);
}

Value narrowed(LaneBuilder &b, Value x) {
  return b.convert(x, DType::Float64, DType::Float32);
}

Value power(LaneBuilder &b, ArrayRef<Value> operands) {
  if (!getElementTypeOrSelf(operands[0]).isF32())
    return callByLanes(b, "pow", operands);
  Value x = widened(b, operands[0]);
  return narrowed(b, Series(b, x).pow(x, widened(b, operands[1])));
}

/// The C library's function `name` takes the angles that are too large for the
/// series.
Value circular(LaneBuilder &b, Function function, StringRef name, Value x) {
  bool isNarrow = getElementTypeOrSelf(x).isF32();
  Value wide = isNarrow ? widened(b, x) : x;
  Quadrant angle = Series(b, wide).quadrantOf(wide);
  if (isNarrow)
    angle = {narrowed(b, angle.rest),
             b.convert(angle.turns, DType::Int64, DType::Int32)};
  Value near = Series(b, x).circular(function, angle);
  Value isFar = b.make<arith::CmpFOp>(
      CmpFPredicate::UGT, b.make<math::AbsFOp>(x), b.floatLike(x, kMaxAngle));
  Value mask = b.make<LLVM::BitcastOp>(b.getIntegerType(b.lanesOf(x)), isFar);
  return b.make<scf::IfOp>(
      b.make<arith::CmpIOp>(arith::CmpIPredicate::ne, mask,
                            b.integerLike(mask, 0)),
      [&](OpBuilder &, Location loc) {
        scf::YieldOp::create(
            b, loc,
            b.make<arith::SelectOp>(isFar, callByLanes(b, name, x), near));
      },
      [&](OpBuilder &, Location loc) { scf::YieldOp::create(b, loc, near); });
}

} // namespace

Value LaneBuilder::transcendental(Function function, ArrayRef<Value> operands) {
  Value x = operands[0];
  Series series(*this, x);
  switch (function) {
    // clang-format off
  case Function::Exp:       return series.exp(x);
  case Function::Expm1:     return series.expm1(x);
  case Function::Log:       return series.log(x);
  case Function::Log1p:     return series.log1p(x);
  case Function::Logistic:  return series.logistic(x);
  case Function::Tanh:      return series.tanh(x);
  case Function::Cos:       return circular(*this, function, "cos", x);
  case Function::Sin:       return circular(*this, function, "sin", x);
  case Function::Power:     return power(*this, operands);
  case Function::Atan2:     return series.atan2(x, operands[1]);
  case Function::Tan:       return circular(*this, function, "tan", x);
  case Function::Remainder: return callByLanes(*this, "fmod", operands);
  default:                  llvm_unreachable("no transcendental function");
    // clang-format on
  }
}

} // namespace statelift::engine
