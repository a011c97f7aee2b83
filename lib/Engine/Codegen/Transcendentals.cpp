// The functions that models spend their time in are series, inline and in all
// lanes at once, good to a few units in the last place. The others are calls of
// the C library, a lane at a time.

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
constexpr double kPiHigh = 0x1.921fb5p1;
constexpr double kPiLow = 3.178650954705639e-8;
/// Up to this angle, two parts of pi are enough for the range reduction.
constexpr double kMaxAngle = 0x1p26;

struct Format {
  DType bits;
  int mantissaBits;
  int exponentBias;
  /// Beyond these, exp is zero or infinite, and expm1 is -1 or exp.
  double expLimit;
  double expm1Limit;
  int expTerms;
  int logTerms;
};

constexpr Format kFloat32{DType::Int32, 23, 127, 104, 18, 6, 4};
constexpr Format kFloat64{DType::Int64, 52, 1023, 746, 40, 12, 10};

/// Functions of values that have the type of `model`.
class Series {
public:
  Series(LaneBuilder &b, Value model)
      : b(b), model(model),
        format(getElementTypeOrSelf(model).isF32() ? kFloat32 : kFloat64) {}

  Value exp(Value x) {
    auto [excess, power] = reduce(clamp(x, format.expLimit));
    // In two factors, since 2^power itself may not be a normal float.
    Value half = b.make<arith::ShRSIOp>(power, b.integerLike(power, 1));
    Value scale = twoTo(half);
    return multiply(b.multiplyAdd(excess, scale, scale),
                    twoTo(b.make<arith::SubIOp>(power, half)));
  }

  Value expm1(Value x) {
    Value near = expm1Within(clamp(x, format.expm1Limit));
    return select(is(CmpFPredicate::OGT, x, format.expm1Limit), exp(x),
                  select(is(CmpFPredicate::OEQ, x, 0), x, near));
  }

  Value logistic(Value x) {
    return divide(number(1), add(number(1), exp(b.make<arith::NegFOp>(x))));
  }

  Value tanh(Value x) {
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
    Value rest = b.multiplyAdd(multiply(s, square),
                               series(square, format.logTerms,
                                      [](int i) { return 2.0 / (2 * i + 3); }),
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

  // The next two functions take float32s that have been widened, and are
  // accurate only to float32's precision.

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

  /// The sine of `x + phase * pi`, for `x` within kMaxAngle.
  Value sine(Value x, double phase) {
    Value shifted =
        add(b.multiplyAdd(x, number(std::numbers::inv_pi), number(phase)),
            shifter());
    Value n = subtract(subtract(shifted, shifter()), number(phase));
    Value r = b.multiplyAdd(n, number(-kPiLow),
                            b.multiplyAdd(n, number(-kPiHigh), x));
    constexpr int kTerms = 7;
    Value near = multiply(r, series(multiply(r, r), kTerms, [](int i) {
                            return (i % 2 == 0 ? 1 : -1) / factorial(2 * i + 1);
                          }));
    // An odd multiple of pi changes the sign.
    Value odd = toBits(shifted);
    return fromBits(b.make<arith::XOrIOp>(
        toBits(near), b.make<arith::ShLIOp>(odd, b.integerLike(odd, 63))));
  }

private:
  static double factorial(int n) { return n == 0 ? 1 : n * factorial(n - 1); }

  /// Adding this number leaves the nearest integer in the lowest bits.
  Value shifter() { return number(std::ldexp(1.5, format.mantissaBits)); }

  /// Returns `excess` and the integer `power` with exp x = (1 + excess) *
  /// 2^power.
  std::pair<Value, Value> reduce(Value x) {
    Value shifted = b.multiplyAdd(x, number(std::numbers::log2e), shifter());
    Value n = subtract(shifted, shifter());
    Value r = b.multiplyAdd(n, number(-kLn2Low),
                            b.multiplyAdd(n, number(-kLn2High), x));
    Value tail =
        series(r, format.expTerms, [](int i) { return 1 / factorial(i + 2); });
    return {b.multiplyAdd(multiply(r, r), tail, r),
            b.make<arith::SubIOp>(toBits(shifted), toBits(shifter()))};
  }

  /// The exponential of `x` must be a normal float.
  Value expm1Within(Value x) {
    auto [excess, power] = reduce(x);
    Value scale = twoTo(power);
    return b.multiplyAdd(excess, scale, add(scale, number(-1)));
  }

  /// Estrin's scheme, which waits for fewer steps than Horner's. The constant
  /// term comes first.
  Value series(Value x, int count, double (*coefficient)(int)) {
    auto terms = llvm::map_to_vector(
        llvm::seq(count), [&](int i) { return number(coefficient(i)); });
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
  Value atMost(Value x, double limit) {
    return select(is(CmpFPredicate::OGT, x, limit), number(limit), x);
  }
  Value clamp(Value x, double limit) {
    x = atMost(x, limit);
    return select(is(CmpFPredicate::OLT, x, -limit), number(-limit), x);
  }

  Value twoTo(Value power) {
    Value biased =
        b.make<arith::AddIOp>(power, b.integerLike(power, format.exponentBias));
    return fromBits(b.make<arith::ShLIOp>(
        biased, b.integerLike(power, format.mantissaBits)));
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

/// The C library's function `name`, which is the sine of `x + phase * pi`.
Value sinusoid(LaneBuilder &b, StringRef name, double phase, Value x) {
  if (!getElementTypeOrSelf(x).isF32())
    return callByLanes(b, name, x);
  Value wide = widened(b, x);
  Value near = narrowed(b, Series(b, wide).sine(wide, phase));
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
  case Function::Cos:       return sinusoid(*this, "cos", 0.5, x);
  case Function::Sin:       return sinusoid(*this, "sin", 0, x);
  case Function::Power:     return power(*this, operands);
  case Function::Atan2:     return callByLanes(*this, "atan2", operands);
  case Function::Tan:       return callByLanes(*this, "tan", operands);
  case Function::Remainder: return callByLanes(*this, "fmod", operands);
  default:                  llvm_unreachable("no transcendental function");
    // clang-format on
  }
}

} // namespace statelift::engine
