#include "Sizes/Size.h"

#include "Base/Limits.h"
#include "Sizes/SizeSpace.h"

namespace statelift {

std::optional<int64_t> Size::fixed() const {
  return key().first == 0 ? std::optional(value) : std::nullopt;
}

bool Size::is(Size other) const { return key() == other.key(); }

std::pair<int64_t, int64_t> Size::key() const {
  const Formula *current =
      formula ? SizeSpace::current().resolve(*this).formula : nullptr;
  return {current ? current->id : 0, current ? 0 : value};
}

bool Size::isSurelyAtLeast(Size other) const {
  if (!formula && !other.formula)
    return value >= other.value;
  return SizeSpace::current().isSurelyAtLeast(*this, other);
}

int64_t Size::nominal() const {
  return formula ? SizeSpace::current().nominal(*this) : value;
}

int64_t Size::pinFormula() const {
  SizeSpace::current().pin(*this);
  return value;
}

Size Size::addOpen(Size a, Size b) { return SizeSpace::current().add(a, b); }

Size Size::multiplyOpen(Size a, Size b) {
  return SizeSpace::current().multiply(a, b);
}

bool Size::guardEqual(Size a, Size b) {
  return SizeSpace::current().guardEqual(a, b);
}

bool Size::guardAtLeast(Size a, Size b) {
  return SizeSpace::current().guardAtLeast(a, b);
}

Size operator/(Size a, Size b) {
  if (a.isFixed() && b.isFixed())
    return a.sample() / b.sample();
  if (b < 0)
    return -(a / -b);
  return a >= 0 ? floorDiv(a, b) : -floorDiv(-a, b);
}

Size floorDiv(Size dividend, Size divisor) {
  if (dividend.isFixed() && divisor.isFixed())
    return floorQuotient(dividend.sample(), divisor.sample());
  return SizeSpace::current().floorDivide(dividend, divisor);
}

Size ceilDiv(Size dividend, Size divisor) {
  return floorDiv(dividend - 1, divisor) + 1;
}

Size minSize(Size a, Size b) {
  if (b.isSurelyAtLeast(a))
    return a;
  return a.isSurelyAtLeast(b)
             ? b
             : SizeSpace::current().extreme(Atom::Kind::Min, a, b);
}

Size maxSize(Size a, Size b) {
  if (a.isSurelyAtLeast(b))
    return a;
  return b.isSurelyAtLeast(a)
             ? b
             : SizeSpace::current().extreme(Atom::Kind::Max, a, b);
}

Sizes Sizes::pick(ArrayRef<int64_t> positions) const {
  Sizes picked;
  for (int64_t position : positions)
    picked.push_back((*this)[position]);
  return picked;
}

Size Sizes::product() const {
  int64_t sampled = numElements(samples());
  if (isFixed())
    return sampled;
  // The sample has passed these tests, so they only guard other calls. As in
  // numElements, zeros are passed over.
  Size nonzero = 1;
  Size all = 1;
  for (Size size : *this) {
    std::ignore = size >= 0;
    nonzero *= size.is(0) ? 1 : size;
    all *= size;
  }
  std::ignore = nonzero <= kMaxElements;
  return all;
}

Sizes Sizes::rowMajorStrides() const {
  Sizes strides = filled(size(), 1);
  for (size_t d = size(); d > 1; --d)
    strides[d - 2] = strides[d - 1] * (*this)[d - 1];
  return strides;
}

static Shape numbersOf(ArrayRef<Size> sizes, int64_t (Size::*number)() const) {
  Shape shape;
  shape.reserve(sizes.size());
  for (Size size : sizes)
    shape.push_back((size.*number)());
  return shape;
}

Shape Sizes::pin() const { return numbersOf(*this, &Size::pin); }
Shape Sizes::samples() const { return numbersOf(*this, &Size::sample); }
Shape Sizes::nominals() const { return numbersOf(*this, &Size::nominal); }

bool Sizes::isFixed() const {
  return llvm::all_of(*this, std::mem_fn(&Size::isFixed));
}

bool Sizes::is(const Sizes &other) const {
  return llvm::equal(*this, other, std::mem_fn(&Size::is));
}

bool operator==(const Sizes &a, const Sizes &b) {
  if (a.size() != b.size())
    return false;
  for (auto [x, y] : llvm::zip(a, b))
    if (x.isFixed() && y.isFixed() && !x.is(y))
      return false;
  for (auto [x, y] : llvm::zip(a, b))
    if (x.sample() != y.sample())
      return x == y;
  return llvm::equal(a, b);
}

Sizes joinSizes(std::initializer_list<Sizes> lists) {
  Sizes joined;
  for (const Sizes &list : lists)
    joined.append(list);
  return joined;
}

} // namespace statelift
