// Rewrites the elementwise ops whose edge cases the specification leaves open,
// or IREE 3.14 gets wrong. Afterwards each op sees only operands on which all
// compilers agree.

#include "Export/PortableForms.h"
#include "Export/ValueSources.h"

#include <numbers>

namespace statelift::portable {
namespace {

using namespace lowering;
using hlo::Function;
using std::numbers::pi;

/// Replaces the divisors on which a CPU traps by 1. A divisor of 0 has failed
/// its check, but the division still runs. The least integer divided by -1
/// traps too, and its wrapped result is the same as for a divisor of 1.
Expr divisorThatCannotTrap(const Expr &a, const Expr &b) {
  Expr traps = b == 0;
  if (isSigned(b.dtype()))
    traps = traps | ((b == -1) & (a == like(a, -kInfinity)));
  return select(traps, 1, b);
}

bool cannotTrap(Value divisor) {
  DenseElementsAttr known = hlo::constantOf(stripBroadcasts(divisor));
  return known && llvm::none_of(known.getValues<APInt>(), [](const APInt &b) {
           return b.isZero() || b.isAllOnes();
         });
}

Expr saturate(Expr x, DType dtype) {
  // The integer's bounds are powers of two, which float16 may not reach.
  x = isHalf(x.dtype()) ? convert(x, DType::Float32) : x;
  double limit =
      std::ldexp(1, static_cast<int>(8 * sizeOf(dtype)) - isSigned(dtype));
  double least = isSigned(dtype) ? -limit : 0;
  Expr fitting = select(isNan(x) | (x >= limit), 0, max(x, least));
  Expr converted = x.emitter().make<hlo::ConvertOp>(dtype, {}, fitting.value());
  return select(x >= limit, like(converted, kInfinity), converted);
}

/// Handles the special cases of a power, which IREE computes as exp(y log x).
Expr power(const Expr &x, const Expr &y) {
  Expr magnitude = select((y == 0) | ((abs(x) == 1) & ~isNan(y)) | (x == 1), 1,
                          select(y == 1, abs(x), pow(abs(x), y)));
  Expr isWhole = floor(y) == y;
  Expr isOdd = isWhole & (floor(y / 2) * 2 != y);
  return select((x < 0) & isFinite(x) & ~isWhole, kNaN,
                select(isOdd, withSignOf(magnitude, x), magnitude));
}

Expr angleOf(const Expr &y, const Expr &x) {
  Expr acute = select(abs(x) == abs(y), select(x == 0, 0, like(x, pi / 4)),
                      atan2(abs(y), abs(x)));
  Expr pointsLeft = withSignOf(like(x, 1), x) < 0;
  return withSignOf(select(pointsLeft, pi - acute, acute), y);
}

/// Reduces the float32 angle `x` modulo 2 pi, by the method of Payne and Hanek.
/// With x = m 2^e, only 64 bits of 1 / (2 pi) affect the fraction of a turn:
/// the bits before them give whole turns, and those after them are negligible.
Expr withinOneTurn(const Expr &x) {
  constexpr std::array<uint64_t, 4> kTurnsPerRadian{
      0, 0x28BE60DB9391054A, 0x7F09D5F47D4D3770, 0x36D8A5664F10E410};
  constexpr int kFractionBits = 23;
  constexpr int kExponentBias = 127;
  // Below this, any compiler's own reduction is accurate.
  constexpr double kLargeAngle = 32;

  Expr bits =
      convert(bitcast(max(abs(x), kLargeAngle), DType::UInt32), DType::UInt64);
  Expr implicitOne = like(bits, 1 << kFractionBits);
  Expr mantissa = (bits & (implicitOne - 1)) | implicitOne;
  Expr skipped = (bits >> kFractionBits) - (kExponentBias + kFractionBits - 64);
  auto word = [&](size_t ahead) {
    Expr first = like(bits, kTurnsPerRadian[ahead]);
    return select(skipped < 64, first,
                  select(skipped < 128, like(bits, kTurnsPerRadian[ahead + 1]),
                         kTurnsPerRadian[ahead + 2]));
  };
  Expr shift = skipped & 63;
  Expr window = word(0) << shift | word(1) >> 1 >> (63 - shift);
  Expr turns = bitcast(mantissa * window, DType::Int64);
  Expr reduced = convert(turns, DType::Float32) * std::ldexp(2 * pi, -64);
  return select(isFinite(x) & (abs(x) > kLargeAngle),
                select(x < 0, -reduced, reduced), x);
}

/// Applies a sine, cosine or tangent to the magnitude of the reduced angle.
/// IREE adds 2 pi to a negative angle, and so loses the digits of a small one.
/// Returns null for float64, which is left as it is.
Expr periodic(Expr (*function)(Expr), const Expr &x, bool isOdd) {
  if (x.dtype() == DType::Float64)
    return {};
  Expr angle = withinOneTurn(convert(x, DType::Float32));
  Expr y = function(abs(angle));
  return convert(isOdd ? y * withSignOf(like(y, 1), angle) : y, x.dtype());
}

} // namespace

Expr spellOut(Emitter &emit, hlo::ElementwiseOp op) {
  Expr a(emit, op->getOperands().front());
  Expr b(emit, op->getOperands().back());
  DType dtype = dtypeOf(op->getResult(0));
  switch (op.getFunction()) {
  case Function::Divide:
  case Function::Remainder:
    if (isInteger(dtype) && !cannotTrap(b.value()))
      op->setOperand(1, divisorThatCannotTrap(a, b).value());
    return {};
  case Function::Convert:
    return isFloat(a.dtype()) && isInteger(dtype) ? saturate(a, dtype) : Expr();
  case Function::Power:
    return power(a, b);
  case Function::Atan2:
    return angleOf(a, b);
  case Function::Sin:
    return periodic(sin, a, /*isOdd=*/true);
  case Function::Cos:
    return periodic(cos, a, /*isOdd=*/false);
  case Function::Tan:
    return periodic(tan, a, /*isOdd=*/true);
  default:
    return {};
  }
}

} // namespace statelift::portable
