#include "Base/FloatSteps.h"

#include "Base/FloatMode.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace statelift {
namespace {

constexpr int64_t kMaxExactInteger = int64_t{1} << 53;

bool isPlain(double number) {
  return number == 0 || std::abs(number) >= std::numeric_limits<float>::min();
}

// To round a double's sum, product, quotient or root to float32 gives what the
// float32 operation does, since a double has over twice the digits.
double compute(FloatStep step, double x, double y) {
  switch (step) {
  case FloatStep::RoundToFloat32:
    return static_cast<float>(x);
  case FloatStep::Floor:
    return std::floor(x);
  case FloatStep::Ceil:
    return std::ceil(x);
  case FloatStep::RoundToEven:
    return std::nearbyint(x);
  case FloatStep::Sqrt:
    return std::sqrt(x);
  case FloatStep::Add:
    return x + y;
  case FloatStep::Subtract:
    return x - y;
  case FloatStep::Multiply:
    return x * y;
  case FloatStep::Divide:
    return x / y;
  case FloatStep::Min:
    return std::min(x, y);
  default:
    return std::max(x, y);
  }
}

} // namespace

std::optional<int64_t> applyFloatStep(FloatStep step, int64_t lhs,
                                      int64_t rhs) {
  if (step == FloatStep::FromInteger) {
    if (lhs < -kMaxExactInteger || lhs > kMaxExactInteger)
      return std::nullopt;
    return std::bit_cast<int64_t>(static_cast<double>(lhs));
  }
  ScopedFloatMode mode(FloatMode::standard());
  auto x = std::bit_cast<double>(lhs);
  auto y = std::bit_cast<double>(rhs);
  if (!isPlain(x) || !isPlain(y))
    return std::nullopt;
  if (step == FloatStep::IsLess || step == FloatStep::IsEqual)
    return step == FloatStep::IsLess ? x < y : x == y;
  if (step == FloatStep::ToInteger)
    return std::abs(x) <= kMaxExactInteger
               ? std::optional(static_cast<int64_t>(x))
               : std::nullopt;
  double result = compute(step, x, y);
  return isPlain(result) ? std::optional(std::bit_cast<int64_t>(result))
                         : std::nullopt;
}

} // namespace statelift
