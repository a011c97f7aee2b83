#include "Base/SizeProgram.h"

#include "Base/FloatSteps.h"

#include <algorithm>

namespace statelift {
namespace {

bool apply(const SizeProgram::Step &step, const int64_t *registers,
           int64_t &result) {
  using Kind = SizeProgram::Step::Kind;
  int64_t lhs = registers[step.lhs];
  int64_t rhs = registers[step.rhs];
  switch (step.kind) {
  case Kind::Constant:
    result = step.constant;
    break;
  case Kind::Add:
    return !__builtin_add_overflow(lhs, rhs, &result);
  case Kind::Multiply:
    return !__builtin_mul_overflow(lhs, rhs, &result);
  case Kind::FloorDivide:
    if (rhs <= 0)
      return false;
    result = floorQuotient(lhs, rhs);
    break;
  case Kind::Min:
    result = std::min(lhs, rhs);
    break;
  case Kind::Max:
    result = std::max(lhs, rhs);
    break;
  case Kind::Float:
    std::optional<int64_t> bits =
        applyFloatStep(static_cast<FloatStep>(step.constant), lhs, rhs);
    result = bits.value_or(0);
    return bits.has_value();
  }
  return true;
}

} // namespace

bool SizeProgram::run(std::span<const int64_t> openSizes,
                      std::vector<int64_t> &registers) const {
  registers.resize(openSizes.size() + steps.size());
  auto next = std::ranges::copy(openSizes, registers.begin()).out;
  for (const Step &step : steps)
    if (!apply(step, registers.data(), *next++))
      return false;
  return std::ranges::all_of(guards, [&](const Guard &guard) {
    int64_t value = registers[guard.checked];
    return (guard.least <= value && value <= guard.most) != guard.isNegated;
  });
}

} // namespace statelift
