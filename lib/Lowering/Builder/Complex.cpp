// Complex arithmetic, on real and imaginary parts.

#include "Lowering/Builder/Trigonometry.h"

namespace statelift::lowering {
namespace {

using hlo::Function;

/// Returns the length of the vector (a, b), without overflow in the squares.
Expr hypot(Expr a, Expr b) {
  Expr large = max(abs(a), abs(b));
  Expr length = large * sqrt(1 + square(min(abs(a), abs(b)) / large));
  return select(isInfinite(a) | isInfinite(b), kInfinity,
                select(large == 0, 0, length));
}

/// Smith's method: dividing through by the larger part avoids overflow.
Expr divide(Expr p, Expr q) {
  Expr wide = abs(real(q)) >= abs(imag(q));
  Expr large = select(wide, real(q), imag(q));
  Expr small = select(wide, imag(q), real(q));
  Expr ratio = small / large;
  Expr scale = large + small * ratio;
  Expr a = real(p);
  Expr b = imag(p);
  Expr quotient = complex(select(wide, a + b * ratio, a * ratio + b) / scale,
                          select(wide, b - a * ratio, b * ratio - a) / scale);
  Expr vanishes =
      (isInfinite(real(q)) | isInfinite(imag(q))) & isFinite(a) & isFinite(b);
  return select(q == 0, complex(a / real(q), b / real(q)),
                select(vanishes, 0, quotient));
}

Expr squareRoot(Expr z) {
  Expr a = real(z);
  Expr b = imag(z);
  // The parts are divided by the larger one, so that nothing overflows or
  // underflows.
  Expr large = max(abs(a), abs(b));
  Expr mean =
      (sqrt(square(a / large) + square(b / large)) + abs(a) / large) / 2;
  Expr larger = select(isInfinite(a) | isInfinite(b), kInfinity,
                       select(large == 0, 0, sqrt(large) * sqrt(mean)));
  Expr smaller = select(isInfinite(b), kInfinity,
                        select(larger == 0, 0, abs(b) / (2 * larger)));
  return complex(select(a >= 0, larger, smaller),
                 withSignOf(select(a >= 0, smaller, larger), b));
}

/// Returns `log |a + ib|`, which is finite even where `|a + ib|` overflows.
Expr logHypot(Expr a, Expr b) {
  Expr large = max(abs(a), abs(b));
  Expr rest = log1p(square(min(abs(a), abs(b)) / large)) / 2;
  return select(isInfinite(a) | isInfinite(b), kInfinity,
                log(large) + select(large == 0, 0, rest));
}

Expr exponential(Expr z) {
  Expr a = real(z);
  // At a real part of minus infinity, the angle makes no difference.
  Expr b = select((a == -kInfinity) & ~isFinite(imag(z)), 0, imag(z));
  return complex(timesExp(cosineOfAngle(z), a), timesExp(sin(b), a));
}

Expr hyperbolicTangent(Expr z) {
  // The formula is in terms of e = exp(-2|a|), which cannot overflow.
  Expr a = real(z);
  Expr b = select(isInfinite(a) & ~isFinite(imag(z)), 0, imag(z));
  Expr e = exp(-2 * abs(a));
  Expr denominator = square(expm1(-2 * abs(a))) + 4 * e * square(cos(b));
  return complex(
      select(a == 0, a, withSignOf(-expm1(-4 * abs(a)) / denominator, a)),
      select(b == 0, b, 4 * e * sin(b) * cos(b) / denominator));
}

} // namespace

Expr complex(Expr real, Expr imaginary) {
  require(real.dtype() == imaginary.dtype() && isFloat(real.dtype()) &&
              !isHalf(real.dtype()),
          ErrorKind::Unsupported,
          "the parts of a complex number must both be float32 or float64");
  Sizes shape = broadcastShapes(real.sizes(), imaginary.sizes());
  return {real.emitter(), broadcastTo(real, shape).value(),
          broadcastTo(imaginary, shape).value()};
}

Expr real(Expr x) { return {x.emitter(), x.parts()[0]}; }

Expr imag(Expr x) {
  return isComplex(x.dtype()) ? Expr(x.emitter(), x.parts()[1]) : like(x, 0);
}

Expr conj(Expr x) {
  return isComplex(x.dtype()) ? complex(real(x), -imag(x)) : x;
}

Expr mapParts(const Expr &x, function_ref<Expr(Expr)> linear) {
  if (!isComplex(x.dtype()))
    return linear(x);
  return complex(linear(real(x)), linear(imag(x)));
}

Expr mapParts(const Expr &a, const Expr &b,
              function_ref<Expr(Expr, Expr)> linear) {
  if (!isComplex(a.dtype()) || a.dtype() != b.dtype())
    return linear(a, b);
  return complex(linear(real(a), real(b)), linear(imag(a), imag(b)));
}

Expr applyComplex(Function function, Expr z) {
  Expr a = real(z);
  Expr b = imag(z);
  switch (function) {
  case Function::Abs:
    return hypot(a, b);
  case Function::Negate:
    return complex(-a, -b);
  case Function::Exp:
    return exponential(z);
  case Function::Expm1:
    return complex(select(abs(a) < 1,
                          expm1(a) * cos(b) - 2 * square(sin(b / 2)),
                          real(exponential(z)) - 1),
                   imag(exponential(z)));
  case Function::Log:
    return complex(logHypot(a, b), atan2(b, a));
  case Function::Log1p:
    return complex(select(hypot(a, b) < 0.5, log1p(a * (2 + a) + b * b) / 2,
                          logHypot(1 + a, b)),
                   atan2(b, 1 + a));
  case Function::Logistic:
    return 1 / (1 + exp(-z));
  case Function::Sqrt:
    return squareRoot(z);
  case Function::Rsqrt:
    // On the branch cut, TensorFlow's kernel takes the upper side for a zero of
    // either sign.
    return 1 / squareRoot(complex(a, select(b == 0, 0, b)));
  case Function::Sin:
    return counterpartOf(sinh, z);
  case Function::Cos:
    return cosh(complex(-b, a));
  case Function::Tanh:
    return hyperbolicTangent(z);
  case Function::Tan:
    return counterpartOf(hyperbolicTangent, z);
  default:
    fail(ErrorKind::Unsupported, "it is not defined for complex numbers");
  }
}

Expr applyComplex(Function function, Expr a, Expr b) {
  switch (function) {
  case Function::Add:
    return complex(real(a) + real(b), imag(a) + imag(b));
  case Function::Subtract:
    return complex(real(a) - real(b), imag(a) - imag(b));
  case Function::Multiply:
    return complex(real(a) * real(b) - imag(a) * imag(b),
                   real(a) * imag(b) + imag(a) * real(b));
  case Function::Divide:
    return divide(a, b);
  case Function::Power:
    return select(b == 0, 1,
                  select((a == 0) & (real(b) > 0), 0, exp(b * log(a))));
  default:
    fail(ErrorKind::Unsupported, "it is not defined for complex numbers");
  }
}

} // namespace statelift::lowering
