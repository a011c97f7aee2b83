#include "Inspect/SizeConditions.h"

#include "Base/Limits.h"
#include "Sizes/SizeSpace.h"
#include "llvm/ADT/MapVector.h"

namespace statelift {
namespace {

using hlo::Direction;

/// Whether `most` is what remains of a limit on a tensor's elements, once its
/// fixed sizes are divided out. Any small number is such a quotient.
bool isLimit(int64_t most) {
  constexpr int64_t kLeastTelling = 1 << 20;
  auto divides = [&](int64_t limit) { return limit / (limit / most) == most; };
  return most > INT32_MAX / 2 ||
         (most >= kLeastTelling &&
          (divides(kMaxElements) || divides(INT32_MAX)));
}

/// Joins the guards whose formulas have turned out to be the same.
auto distinctGuards(const SizeSpace &space) {
  llvm::MapVector<int64_t, Guard> byFormula;
  for (const Guard *guard : space.guards()) {
    if (guard->size.isFixed())
      continue;
    Guard &joined =
        byFormula.try_emplace(guard->size.key().first, *guard).first->second;
    joined.within = {std::max(joined.within.least, guard->within.least),
                     std::min(joined.within.most, guard->within.most)};
    joined.excluded.insert(guard->excluded.begin(), guard->excluded.end());
  }
  return byFormula.takeVector();
}

StringRef symbolOf(Direction direction) {
  return direction == Direction::EQ   ? "=="
         : direction == Direction::NE ? "!="
         : direction == Direction::GE ? ">="
                                      : "<=";
}

} // namespace

std::string SizeCondition::toString(ArrayRef<std::string> names) const {
  SizeSpace &space = SizeSpace::current();
  return text(openSize ? names[*openSize] : space.toString(size, names), " ",
              symbolOf(direction), " ", space.toString(bound, names));
}

std::vector<SizeCondition> sizeConditions() {
  const SizeSpace &space = SizeSpace::current();
  std::vector<SizeCondition> conditions;
  DenseSet<int64_t> openFormulas;
  for (auto [index, size] : llvm::enumerate(space.openSizes()))
    if (size.isFixed() || !openFormulas.insert(size.key().first).second)
      conditions.push_back({index, 0, Direction::EQ, size});

  for (const auto &[formula, guard] : distinctGuards(space)) {
    auto add = [&](Direction direction, int64_t bound) -> SizeCondition & {
      return conditions.emplace_back(std::nullopt, guard.size, direction,
                                     bound);
    };
    auto [least, most] = guard.within;
    if (least == most) {
      add(Direction::EQ, least);
      continue;
    }
    if (least != INT64_MIN && !isLimit(-least))
      add(Direction::GE, least).isNonEmpty =
          least == 1 && openFormulas.contains(formula);
    if (!isLimit(most))
      add(Direction::LE, most);
    for (int64_t value : guard.excluded)
      if (least <= value && value <= most)
        add(Direction::NE, value);
  }
  return conditions;
}

} // namespace statelift
