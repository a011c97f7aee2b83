// Elementwise ops on one element. Floats are computed in double precision and
// integers in 64 bits, and the caller rounds or wraps them.

#include "Evaluator/Evaluator.h"
#include "IR/Attributes.h"

#include <cmath>

namespace statelift {
namespace {

using hlo::Function;

template <typename T>
bool compare(hlo::Direction direction, T a, T b) {
  switch (direction) {
  case hlo::Direction::EQ:
    return a == b;
  case hlo::Direction::NE:
    return a != b;
  case hlo::Direction::GE:
    return a >= b;
  case hlo::Direction::GT:
    return a > b;
  case hlo::Direction::LE:
    return a <= b;
  case hlo::Direction::LT:
    return a < b;
  }
  llvm_unreachable("unknown direction");
}

/// IEEE 754's maximum: NaN wins, and +0 is above -0.
double maximum(double a, double b) {
  return std::isnan(a) || a > b || (a == b && std::signbit(b)) ? a : b;
}

double onFloats(Function function, double a, double b) {
  switch (function) {
    // clang-format off
  case Function::Abs:       return std::abs(a);
  case Function::Ceil:      return std::ceil(a);
  case Function::Cos:       return std::cos(a);
  case Function::Exp:       return std::exp(a);
  case Function::Expm1:     return std::expm1(a);
  case Function::Floor:     return std::floor(a);
  case Function::Log:       return std::log(a);
  case Function::Log1p:     return std::log1p(a);
  case Function::Logistic:  return 1 / (1 + std::exp(-a));
  case Function::Negate:    return -a;
  case Function::Round:     return std::nearbyint(a);
  case Function::Rsqrt:     return 1 / std::sqrt(a);
  case Function::Sin:       return std::sin(a);
  case Function::Sqrt:      return std::sqrt(a);
  case Function::Tan:       return std::tan(a);
  case Function::Tanh:      return std::tanh(a);
  case Function::Add:       return a + b;
  case Function::Atan2:     return std::atan2(a, b);
  case Function::Divide:    return a / b;
  case Function::Maximum:   return maximum(a, b);
  case Function::Minimum:   return -maximum(-a, -b);
  case Function::Multiply:  return a * b;
  case Function::Power:     return std::pow(a, b);
  case Function::Remainder: return std::fmod(a, b);
  case Function::Subtract:  return a - b;
    // clang-format on
  default:
    llvm_unreachable("the op's verifier refuses floats");
  }
}

/// Whether `op` only moves or masks the bits of floats, and so flushes no
/// denormals.
bool keepsDenormals(hlo::ElementwiseOp op) {
  // A bfloat16 is the upper half of a float32.
  auto isFloat32Bits = [](Value value) {
    return dtypeOf(value) == DType::Float32 ||
           dtypeOf(value) == DType::BFloat16;
  };
  if (isa<hlo::ConvertOp>(*op))
    return isFloat32Bits(op->getOperand(0)) && isFloat32Bits(op->getResult(0));
  return isa<hlo::AbsOp, hlo::NegateOp, hlo::SelectOp>(*op);
}

/// As in XLA, a quotient by zero has all bits set, and a remainder by zero is
/// the dividend.
template <typename T>
uint64_t divide(Function function, T a, T b) {
  bool quotient = function == Function::Divide;
  if (b == 0)
    return quotient ? ~uint64_t{0} : a;
  if (std::cmp_equal(b, -1))
    return quotient ? -static_cast<uint64_t>(a) : 0;
  return quotient ? a / b : a % b;
}

template <typename T>
uint64_t onIntegers(Function function, DType dtype, T a, T b) {
  uint64_t bits = dtype == DType::Bool ? 1 : 8 * sizeOf(dtype);
  uint64_t mask = llvm::maxUIntN(bits);
  uint64_t x = a;
  uint64_t y = b;
  switch (function) {
    // clang-format off
  case Function::Abs:       return a < 0 ? -x : x;
  case Function::Negate:    return -x;
  case Function::Not:       return ~x & mask;
  case Function::Add:       return x + y;
  case Function::And:       return x & y;
  case Function::Divide:
  case Function::Remainder: return divide(function, a, b);
  case Function::Maximum:   return std::max(a, b);
  case Function::Minimum:   return std::min(a, b);
  case Function::Multiply:  return x * y;
  case Function::Or:        return x | y;
  case Function::Subtract:  return x - y;
  case Function::Xor:       return x ^ y;
  case Function::ShiftLeft:            return y < bits ? x << y : 0;
  case Function::ShiftRightArithmetic: return a >> std::min(y, bits - 1);
  case Function::ShiftRightLogical:    return y < bits ? (x & mask) >> y : 0;
    // clang-format on
  default:
    llvm_unreachable("the op's verifier refuses integers");
  }
}

Scalar compute(hlo::ElementwiseOp op, ArrayRef<Scalar> operands) {
  Function function = op.getFunction();
  if (function == Function::Convert)
    return operands[0];
  if (function == Function::Select)
    return operands[std::get<uint64_t>(operands[0]) ? 1 : 2];
  return std::visit(
      [&]<typename T>(T a) -> Scalar {
        T b = std::get<T>(operands.back());
        if constexpr (std::is_arithmetic_v<T>) {
          if (auto comparison = dyn_cast<hlo::CompareOp>(*op))
            return uint64_t{compare(comparison.getComparisonDirection(), a, b)};
          if constexpr (std::is_integral_v<T>)
            return onIntegers(function, dtypeOf(op->getOperand(0)), a, b);
          else
            return onFloats(function, a, b);
        }
        llvm_unreachable("the op's verifier refuses complex numbers");
      },
      operands[0]);
}

} // namespace

Scalar evaluateElement(hlo::ElementwiseOp op, ArrayRef<Scalar> operands) {
  if (keepsDenormals(op))
    return compute(op, operands);
  SmallVector<Scalar, 2> normal;
  for (auto [operand, value] : llvm::zip(operands, op->getOperands()))
    normal.push_back(flushDenormal(operand, dtypeOf(value)));
  return flushDenormal(compute(op, normal), dtypeOf(op->getResult(0)));
}

Scalar flushDenormal(Scalar value, DType dtype) {
  // The engine computes a float16 as a float32, in which none is denormal.
  double least = dtype == DType::Float64 ? std::numeric_limits<double>::min()
                                         : std::numeric_limits<float>::min();
  auto *real = std::get_if<double>(&value);
  return real && std::abs(*real) < least ? std::copysign(0.0, *real) : value;
}

} // namespace statelift
