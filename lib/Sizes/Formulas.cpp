// The arithmetic of a SizeSpace. Where a formula would grow too large, its open
// sizes are pinned, and the arithmetic is done on plain numbers.

#include "Sizes/SizeSpace.h"
#include "llvm/Support/MathExtras.h"

#include <charconv>
#include <numeric>

namespace statelift {
namespace {

thread_local SizeSpace *innermost = nullptr;

/// What Size::nominal takes each open size to be.
constexpr int64_t kNominalSize = 64;
/// The codes of formulas lie below this.
constexpr int64_t kLeastPlainCode = INT64_MIN + (int64_t{1} << 32);

int64_t apply(Atom::Kind kind, int64_t lhs, int64_t rhs) {
  if (kind == Atom::Kind::FloorDivide)
    return floorQuotient(lhs, std::max<int64_t>(rhs, 1));
  return kind == Atom::Kind::Min ? std::min(lhs, rhs) : std::max(lhs, rhs);
}

/// Returns no value if it overflows.
std::optional<int64_t> evaluate(const Polynomial &terms,
                                function_ref<int64_t(unsigned)> valueOfAtom) {
  int64_t sum = 0;
  for (const auto &[monomial, coefficient] : terms) {
    int64_t term = coefficient;
    for (unsigned atom : monomial)
      if (llvm::MulOverflow(term, valueOfAtom(atom), term))
        return std::nullopt;
    if (llvm::AddOverflow(sum, term, sum))
      return std::nullopt;
  }
  return sum;
}

std::string spellExactly(double number) {
  std::array<char, 32> digits{};
  return {digits.begin(),
          std::to_chars(digits.begin(), digits.end(), number).ptr};
}

std::string spellStep(FloatStep step, const std::string &x,
                      const std::string &y) {
  // A float is one atom or a number, so a parenthesis encloses all of it.
  std::string of = x.starts_with('(') ? x : text("(", x, ")");
  switch (step) {
    // clang-format off
  case FloatStep::FromInteger:    return text("float64(", x, ")");
  case FloatStep::ToInteger:      return "int" + of;
  case FloatStep::RoundToFloat32: return "float32" + of;
  case FloatStep::Floor:          return "floor" + of;
  case FloatStep::Ceil:           return "ceil" + of;
  case FloatStep::RoundToEven:    return "rint" + of;
  case FloatStep::Sqrt:           return "sqrt" + of;
  case FloatStep::Add:            return text("(", x, " + ", y, ")");
  case FloatStep::Subtract:       return text("(", x, " - ", y, ")");
  case FloatStep::Multiply:       return text("(", x, " * ", y, ")");
  case FloatStep::Divide:         return text("(", x, " / ", y, ")");
  case FloatStep::Min:            return text("min(", x, ", ", y, ")");
  case FloatStep::Max:            return text("max(", x, ", ", y, ")");
  case FloatStep::IsLess:         return text("(", x, " < ", y, ")");
  case FloatStep::IsEqual:        return text("(", x, " == ", y, ")");
    // clang-format on
  }
  llvm_unreachable("every step is spelled");
}

} // namespace

SizeSpace::SizeSpace() : outer(std::exchange(innermost, this)) {}
SizeSpace::~SizeSpace() { innermost = outer; }
SizeSpace *SizeSpace::find() { return innermost; }

Size SizeSpace::addOpenSize(int64_t sample, int64_t least) {
  atomOfOpenSize.push_back(atoms.size());
  Size size =
      atomOf(Atom::Kind::OpenSize, atomOfOpenSize.size() - 1, 0, sample);
  // Sizes are often held in int32 tensors, and then need no further guard.
  narrow(size, {least, std::max<int64_t>(sample, INT32_MAX)});
  return size;
}

Sizes SizeSpace::openSizes() const {
  Sizes sizes;
  for (unsigned atom : atomOfOpenSize)
    sizes.push_back(atoms[atom].size);
  return sizes;
}

Polynomial SizeSpace::termsOf(Size size) {
  return size.formula ? *size.formula->terms : constantPolynomial(size.value);
}

const Polynomial *SizeSpace::formulaOf(Size size) {
  return size.formula ? size.formula->terms : nullptr;
}

std::optional<Size> SizeSpace::intern(std::optional<Polynomial> terms) {
  std::optional<int64_t> sample =
      terms ? evaluate(*terms, [&](unsigned at) { return atoms[at].sample; })
            : std::nullopt;
  if (!terms || !sample)
    return std::nullopt;
  if (terms->empty() || terms->rbegin()->first.empty())
    return *sample;
  auto [entry, isNew] = formulas.try_emplace(std::move(*terms));
  if (isNew) {
    formulaById.push_back(&entry->second);
    entry->second = {&entry->first, std::ssize(formulaById), *sample};
  }
  return Size(*sample, &entry->second);
}

Size SizeSpace::atomOf(Atom::Kind kind, Size lhs, Size rhs, int64_t sample,
                       FloatStep step) {
  auto [entry, isNew] =
      atomByKey.try_emplace({kind, step, lhs.key(), rhs.key()}, atoms.size());
  if (isNew) {
    Atom &atom = atoms.emplace_back(kind, lhs, rhs, sample, step);
    atom.size = intern(Polynomial{{{entry->second}, 1}}).value_or(sample);
  }
  return atoms[entry->second].size;
}

Size SizeSpace::resolve(Size size) {
  const Formula *formula = size.formula;
  if (!formula || generation == 0)
    return size;
  // To resolve it may pin more sizes.
  while (formula->generation != generation) {
    int started = generation;
    std::optional<Polynomial> sum = Polynomial();
    for (const auto &[monomial, coefficient] : *formula->terms) {
      std::optional<Polynomial> term = constantPolynomial(coefficient);
      for (unsigned atom : monomial)
        term = term ? productOf(*term, termsOf(resolveAtom(atom))) : term;
      sum = sum && term ? sumOf(*sum, *term) : std::nullopt;
    }
    // A formula whose replacements overflow stays as it is, which is as true.
    formula->resolved = intern(sum).value_or(size);
    formula->generation = started;
  }
  return formula->resolved;
}

Size SizeSpace::resolveAtom(unsigned index) {
  const Atom &atom = atoms[index];
  if (atom.kind == Atom::Kind::OpenSize)
    return atom.replacement ? resolve(*atom.replacement) : atom.size;
  Size lhs = resolve(atom.lhs);
  Size rhs = resolve(atom.rhs);
  if (lhs.formula == atom.lhs.formula && rhs.formula == atom.rhs.formula)
    return atom.size;
  if (atom.kind == Atom::Kind::Float)
    return floatStep(atom.step, lhs, rhs).value_or(atom.size);
  if (atom.kind == Atom::Kind::FloorDivide)
    return floorDiv(lhs, rhs);
  return atom.kind == Atom::Kind::Min ? minSize(lhs, rhs) : maxSize(lhs, rhs);
}

Size SizeSpace::add(Size a, Size b) {
  if (a.is(0) || b.is(0))
    return a.is(0) ? b : a;
  if (auto sum = intern(sumOf(termsOf(resolve(a)), termsOf(resolve(b)))))
    return *sum;
  return static_cast<uint64_t>(a.pin()) + static_cast<uint64_t>(b.pin());
}

Size SizeSpace::multiply(Size a, Size b) {
  if (a.is(1) || b.is(1))
    return a.is(1) ? b : a;
  PairKey key{a.key(), b.key()};
  if (auto known = products.find(key); known != products.end())
    return known->second;
  if (auto product =
          intern(productOf(termsOf(resolve(a)), termsOf(resolve(b)))))
    return products[key] = *product;
  return static_cast<uint64_t>(a.pin()) * static_cast<uint64_t>(b.pin());
}

Size SizeSpace::floorDivide(Size dividend, Size divisor) {
  require(divisor > 0, "a size is divided by ", divisor);
  dividend = resolve(dividend);
  divisor = resolve(divisor);
  if (auto exact = intern(exactQuotientOf(termsOf(dividend), termsOf(divisor))))
    return *exact;
  if (!divisor.formula)
    return divideByConstant(dividend, divisor.value);
  return atomOf(Atom::Kind::FloorDivide, dividend, divisor,
                floorQuotient(dividend.value, divisor.value));
}

// Only the remainders of the coefficients stay within the atom, so that sizes
// which differ by a constant have one atom in common.
Size SizeSpace::divideByConstant(Size dividend, int64_t divisor) {
  Polynomial whole;
  Polynomial rest;
  int64_t common = divisor;
  for (const auto &[monomial, coefficient] : termsOf(dividend)) {
    int64_t quotient = floorQuotient(coefficient, divisor);
    if (quotient != 0)
      whole[monomial] = quotient;
    if (int64_t remainder = coefficient - quotient * divisor; remainder != 0) {
      rest[monomial] = remainder;
      common = monomial.empty() ? common : std::gcd(common, remainder);
    }
  }
  for (auto &[monomial, coefficient] : rest)
    coefficient /= common;
  std::erase_if(rest, [](const auto &term) { return term.second == 0; });
  divisor /= common;
  std::optional<Size> outside = intern(whole);
  std::optional<Size> inside = intern(rest);
  if (!outside || !inside)
    return floorQuotient(dividend.pin(), divisor * common);
  if (!inside->formula)
    return *outside;

  // Two divisions in a row are one, as in the strides of two layers.
  const auto &[monomial, coefficient] = *rest.rbegin();
  int64_t offset = constantTermOf(rest);
  if (const Atom &inner = atoms[monomial[0]];
      rest.size() == (offset == 0 ? 1 : 2) && monomial.size() == 1 &&
      coefficient == 1 && inner.kind == Atom::Kind::FloorDivide &&
      !inner.rhs.formula && inner.rhs.value <= INT32_MAX &&
      divisor <= INT32_MAX)
    return *outside +
           floorDiv(inner.lhs + inner.rhs * offset, inner.rhs * divisor);
  return *outside + atomOf(Atom::Kind::FloorDivide, *inside, divisor,
                           floorQuotient(inside->value, divisor));
}

Size SizeSpace::extreme(Atom::Kind kind, Size a, Size b) {
  if (b.key() < a.key())
    std::swap(a, b);
  return atomOf(kind, resolve(a), resolve(b), apply(kind, a.value, b.value));
}

std::optional<Size> SizeSpace::floatStep(FloatStep step, Size lhs, Size rhs) {
  std::optional<int64_t> sample = applyFloatStep(step, lhs.value, rhs.value);
  if (!sample || (lhs.isFixed() && rhs.isFixed()))
    return sample;
  return atomOf(Atom::Kind::Float, resolve(lhs), resolve(rhs), *sample, step);
}

int64_t SizeSpace::nominal(Size size) {
  auto ofAtom = [&](unsigned index) {
    const Atom &atom = atoms[index];
    if (atom.kind == Atom::Kind::Float)
      return applyFloatStep(atom.step, atom.lhs.nominal(), atom.rhs.nominal())
          .value_or(kNominalSize);
    if (atom.kind != Atom::Kind::OpenSize)
      return apply(atom.kind, atom.lhs.nominal(), atom.rhs.nominal());
    Interval range = rangeOf(atom.size);
    return std::clamp(kNominalSize, range.least, range.most);
  };
  const Polynomial *terms = formulaOf(resolve(size));
  return terms ? evaluate(*terms, ofAtom).value_or(INT32_MAX) : size.value;
}

int64_t SizeSpace::encode(Size size) {
  auto [id, fixed] = size.key();
  return id != 0 ? INT64_MIN + id : fixed;
}

// A model may hold any number, and one that is no formula's code is left for
// the op's own checks to refuse.
Size SizeSpace::decode(int64_t code) {
  if (code >= kLeastPlainCode || !innermost)
    return code;
  auto index = static_cast<size_t>(code - INT64_MIN - 1);
  if (index >= innermost->formulaById.size())
    return code;
  const Formula *formula = innermost->formulaById[index];
  return {formula->sample, formula};
}

std::string SizeSpace::toString(Size size, ArrayRef<std::string> names) {
  auto spellOperand = [&](FloatStep step, Size operand) {
    std::optional<int64_t> bits = operand.fixed();
    return bits && step != FloatStep::FromInteger
               ? spellExactly(std::bit_cast<double>(*bits))
               : toString(operand, names);
  };
  auto spellAtom = [&](const Atom &atom) {
    if (atom.kind == Atom::Kind::OpenSize)
      return names[atom.lhs.value];
    if (atom.kind == Atom::Kind::Float)
      return spellStep(atom.step, spellOperand(atom.step, atom.lhs),
                       spellOperand(atom.step, atom.rhs));
    const char *function = atom.kind == Atom::Kind::Min   ? "min("
                           : atom.kind == Atom::Kind::Max ? "max("
                                                          : "floordiv(";
    return text(function, toString(atom.lhs, names), ", ",
                toString(atom.rhs, names), ")");
  };
  std::string spelled;
  Polynomial terms = termsOf(resolve(size));
  for (const auto &[monomial, coefficient] : llvm::reverse(terms)) {
    const char *minus = spelled.empty() ? "-" : " - ";
    spelled += coefficient < 0 ? minus : spelled.empty() ? "" : " + ";
    const char *times = "";
    if (uint64_t factor = llvm::AbsoluteValue(coefficient);
        factor != 1 || monomial.empty())
      spelled += text(std::exchange(times, "*"), factor);
    for (unsigned atom : monomial)
      spelled += text(std::exchange(times, "*"), spellAtom(atoms[atom]));
  }
  return spelled.empty() ? "0" : spelled;
}

} // namespace statelift
