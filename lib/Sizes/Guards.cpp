// The comparisons of a SizeSpace. Each is brought to a bound on one formula, so
// the guards stay few however often the compiler asks. A comparison that
// interval arithmetic decides needs no guard.

#include "Sizes/SizeSpace.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

namespace statelift {
namespace {

/// A greater bound on a size comes from our limits or from those of a dtype.
constexpr int64_t kLeastLimit = 1 << 16;

bool isBound(int64_t end) { return end != INT64_MIN && end != INT64_MAX; }

int64_t saturate(__int128 value) {
  return static_cast<int64_t>(
      std::clamp<__int128>(value, INT64_MIN, INT64_MAX));
}

Interval operator+(Interval a, Interval b) {
  return {isBound(a.least) && isBound(b.least)
              ? saturate(__int128{a.least} + b.least)
              : INT64_MIN,
          isBound(a.most) && isBound(b.most)
              ? saturate(__int128{a.most} + b.most)
              : INT64_MAX};
}

// A missing bound times anything but zero saturates, or stays as it is.
Interval operator*(Interval a, Interval b) {
  auto times = [](int64_t x, int64_t y) -> int64_t {
    if (x != 0 && y != 0 && !(isBound(x) && isBound(y)))
      return (x < 0) == (y < 0) ? INT64_MAX : INT64_MIN;
    return saturate(__int128{x} * y);
  };
  auto [least, most] =
      std::minmax({times(a.least, b.least), times(a.least, b.most),
                   times(a.most, b.least), times(a.most, b.most)});
  return {least, most};
}

Interval intersect(Interval a, Interval b) {
  return {std::max(a.least, b.least), std::min(a.most, b.most)};
}

/// Returns the values of `base` for which `scale * base + offset >= 0`.
Interval whereNotNegative(int64_t scale, int64_t offset) {
  if (scale > 0)
    return {.least = -floorQuotient(offset, scale)};
  return {.most = floorQuotient(offset, -scale)};
}

bool contains(Interval outer, Interval inner) {
  return outer.least <= inner.least && inner.most <= outer.most;
}

/// Returns the sum of each polynomial times its factor, unless that overflows.
std::optional<Polynomial> linearCombinationOf(
    std::initializer_list<std::pair<Polynomial, __int128>> parts) {
  std::optional<Polynomial> sum = Polynomial();
  for (const auto &[terms, factor] : parts) {
    std::optional<Polynomial> part =
        productOf(terms, constantPolynomial(saturate(factor)));
    sum = sum && part && isBound(saturate(factor)) ? sumOf(*sum, *part)
                                                   : std::nullopt;
  }
  return sum;
}

} // namespace

/// Returns no difference if it is too large to work with.
auto SizeSpace::differenceOf(Size a, Size b) -> std::optional<Affine> {
  std::optional<Polynomial> terms =
      productOf(termsOf(resolve(b)), constantPolynomial(-1));
  if (terms)
    terms = sumOf(termsOf(resolve(a)), *terms);
  if (!terms)
    return std::nullopt;
  int64_t offset = constantTermOf(*terms);
  terms->erase(Monomial());
  if (terms->empty())
    return Affine{0, 1, offset};
  int64_t scale = 0;
  for (const auto &[monomial, coefficient] : *terms)
    scale = std::gcd(scale, coefficient);
  scale *= terms->rbegin()->second < 0 ? -1 : 1;
  for (auto &[monomial, coefficient] : *terms)
    coefficient /= scale;
  std::optional<Size> base = intern(terms);
  return base ? std::optional(Affine{*base, scale, offset}) : std::nullopt;
}

Interval SizeSpace::rangeOf(Size size) {
  if (!size.formula)
    return {size.value, size.value};
  int64_t id = size.formula->id;
  if (auto known = ranges.find(id); known != ranges.end())
    return known->second;
  Interval range{0, 0};
  for (const auto &[monomial, coefficient] : *size.formula->terms) {
    Interval term{coefficient, coefficient};
    for (unsigned atom : monomial)
      term = term * rangeOfAtom(atoms[atom]);
    range = range + term;
  }
  if (auto guard = guardById.find(id); guard != guardById.end())
    range = intersect(range, guard->second.within);
  return ranges[id] = range;
}

Interval SizeSpace::rangeOfAtom(const Atom &atom) {
  Interval range;
  Interval lhs = rangeOf(atom.lhs);
  Interval rhs = rangeOf(atom.rhs);
  switch (atom.kind) {
  case Atom::Kind::OpenSize:
  case Atom::Kind::Float:
    break;
  case Atom::Kind::FloorDivide:
    // A guard has made the divisor positive.
    rhs.least = std::max<int64_t>(rhs.least, 1);
    if (isBound(lhs.least))
      range.least =
          floorQuotient(lhs.least, lhs.least < 0 ? rhs.least : rhs.most);
    if (isBound(lhs.most))
      range.most = floorQuotient(lhs.most, lhs.most < 0 ? rhs.most : rhs.least);
    break;
  case Atom::Kind::Min:
    range = {std::min(lhs.least, rhs.least), std::min(lhs.most, rhs.most)};
    break;
  case Atom::Kind::Max:
    range = {std::max(lhs.least, rhs.least), std::max(lhs.most, rhs.most)};
  }
  auto guard = guardById.find(atom.size.formula->id);
  return guard == guardById.end() ? range
                                  : intersect(range, guard->second.within);
}

bool SizeSpace::isSurelyAtLeast(Size a, Size b) {
  constexpr int kMaxUnfoldedAtoms = 4;
  PairKey key{a.key(), b.key()};
  if (proved.contains(key))
    return true;
  if (!provesAtLeast(a, b, kMaxUnfoldedAtoms))
    return false;
  proved.insert(key);
  return true;
}

/// Intervals forget how an atom relates to its operands, as that min(a, b) is
/// at most a. So up to `depth` atoms are unfolded in turn, the newest first.
bool SizeSpace::provesAtLeast(Size a, Size b, int depth) {
  if (a.value < b.value)
    return false;
  if (!b.formula && rangeOf(resolve(a)).least >= b.value)
    return true;
  if (!a.formula && rangeOf(resolve(b)).most <= a.value)
    return true;
  std::optional<Affine> difference = differenceOf(a, b);
  if (!difference)
    return false;
  auto [base, scale, offset] = *difference;
  if (contains(whereNotNegative(scale, offset), rangeOf(base)))
    return true;

  Polynomial rest = termsOf(base);
  auto newest = llvm::find_if(llvm::reverse(rest), [&](const auto &term) {
    return term.first.size() == 1 &&
           atoms[term.first[0]].kind != Atom::Kind::OpenSize &&
           atoms[term.first[0]].kind != Atom::Kind::Float;
  });
  if (depth == 0 || newest == rest.rend())
    return false;
  const Atom &atom = atoms[newest->first[0]];
  int64_t factor = newest->second;
  rest.erase(std::prev(newest.base()));
  // This proves the claim times `divisor`, for an atom that is `dividend` over
  // it.
  auto holdsFor = [&](Size dividend, int64_t divisor, int64_t slack) {
    std::optional<Polynomial> sum = linearCombinationOf(
        {{rest, __int128{scale} * divisor},
         {termsOf(resolve(dividend)), __int128{scale} * factor},
         {constantPolynomial(offset), divisor},
         {constantPolynomial(slack), 1}});
    std::optional<Size> size = intern(sum);
    return size && provesAtLeast(*size, 0, depth - 1);
  };
  bool isAdded = (scale > 0) == (factor > 0);
  if (atom.kind == Atom::Kind::FloorDivide) {
    int64_t divisor = atom.rhs.value;
    // The claim is of integers, so its multiple need only exceed -divisor.
    return !atom.rhs.formula &&
           holdsFor(isAdded ? atom.lhs - (divisor - 1) : atom.lhs, divisor,
                    divisor - 1);
  }
  if (isAdded == (atom.kind == Atom::Kind::Min))
    return holdsFor(atom.lhs, 1, 0) && holdsFor(atom.rhs, 1, 0);
  return holdsFor(atom.lhs, 1, 0) || holdsFor(atom.rhs, 1, 0);
}

bool SizeSpace::guardAtLeast(Size a, Size b) {
  bool holds = a.value >= b.value;
  if (holds && isSurelyAtLeast(a, b))
    return true;
  std::optional<Affine> difference = differenceOf(a, b);
  if (!difference) {
    // A model may compare a size with any number, such as the greatest int64.
    Interval first = rangeOf(resolve(a));
    Interval second = rangeOf(resolve(b));
    return !holds && first.most < second.least ? false : a.pin() >= b.pin();
  }
  auto [base, scale, offset] = *difference;
  narrow(base, holds ? whereNotNegative(scale, offset)
                     : whereNotNegative(-scale, -offset - 1));
  return holds;
}

bool SizeSpace::guardEqual(Size a, Size b) {
  if (a.is(b))
    return true;
  Interval first = rangeOf(resolve(a));
  Interval second = rangeOf(resolve(b));
  if (first.most < second.least || second.most < first.least)
    return false;
  std::optional<Affine> difference = differenceOf(a, b);
  if (!difference)
    return a.pin() == b.pin();
  auto [base, scale, offset] = *difference;
  int64_t equalAt = -offset / scale;
  if (offset % scale != 0 || !contains(rangeOf(base), {equalAt, equalAt}))
    return false;
  if (a.value != b.value) {
    guardOn(base).excluded.insert(equalAt);
    return false;
  }
  narrow(base, {equalAt, equalAt});
  Atom *one = asOpenSize(resolve(a));
  Atom *other = asOpenSize(resolve(b));
  if (one && other && one != other) {
    if (one->lhs.value < other->lhs.value)
      std::swap(one, other);
    replace(*one, other->size);
  }
  return true;
}

void SizeSpace::pin(Size size) {
  const Polynomial *terms = formulaOf(resolve(size));
  if (!terms)
    return;
  for (const auto &[monomial, coefficient] : *terms)
    for (unsigned index : monomial) {
      const Atom &atom = atoms[index];
      if (atom.kind == Atom::Kind::OpenSize) {
        narrow(atom.size, {atom.sample, atom.sample});
      } else {
        pin(atom.lhs);
        pin(atom.rhs);
      }
    }
}

Guard &SizeSpace::guardOn(Size base) {
  Guard &guard = guardById.try_emplace(base.formula->id, base).first->second;
  guard.cause = describeCause ? describeCause() : "";
  return guard;
}

void SizeSpace::narrow(Size base, Interval within) {
  if (contains(within, rangeOf(base)))
    return;
  Guard &guard = guardOn(base);
  guard.within = intersect(guard.within, within);
  ranges.clear();
  if (Atom *openSize = asOpenSize(base);
      openSize && guard.within.least == guard.within.most)
    replace(*openSize, base.value);
}

Atom *SizeSpace::asOpenSize(Size size) {
  const Polynomial *terms = formulaOf(size);
  if (!terms)
    return nullptr;
  Atom &atom = atoms[terms->rbegin()->first[0]];
  return atom.kind == Atom::Kind::OpenSize && atom.size.formula == size.formula
             ? &atom
             : nullptr;
}

void SizeSpace::replace(Atom &openSize, Size replacement) {
  openSize.replacement = replacement;
  ++generation;
}

bool Guard::isRestrictive(int64_t least) const {
  return within.least > least || within.most < kLeastLimit || !excluded.empty();
}

std::string SizeSpace::toString(const Guard &guard,
                                ArrayRef<std::string> names) {
  std::string size = toString(guard.size, names);
  auto [least, most] = guard.within;
  if (least == most)
    return text(size, " == ", least);
  std::vector<std::string> conditions;
  if (isBound(least))
    conditions.push_back(text(size, " >= ", least));
  if (most < kLeastLimit)
    conditions.push_back(text(size, " <= ", most));
  for (int64_t value : guard.excluded)
    conditions.push_back(text(size, " != ", value));
  return llvm::join(conditions, " and ");
}

std::vector<const Guard *> SizeSpace::guards() const {
  std::vector<const Guard *> all;
  all.reserve(guardById.size());
  for (const auto &[id, guard] : guardById)
    all.push_back(&guard);
  return all;
}

const std::string &SizeSpace::causeOfGuardOn(size_t openSize) const {
  return guardById.at(atoms[atomOfOpenSize[openSize]].size.formula->id).cause;
}

} // namespace statelift
