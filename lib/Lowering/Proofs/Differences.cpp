#include "Lowering/Proofs/Differences.h"

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

constexpr int kMaxCompared = 256;

/// A number that is known when compiling: `factor * size`. A constant is all in
/// the factor, which is unsigned so that it wraps as the program's own would.
struct Multiple {
  Multiple operator-() const { return {-factor, size}; }
  Multiple operator*(Multiple other) const {
    return {factor * other.factor, size * other.size};
  }

  uint64_t factor;
  Size size = 1;
};

std::optional<Multiple> numberOf(const Expr &x) {
  if (DenseElementsAttr known = constantOf(x.value())) {
    APInt bits = *known.value_begin<APInt>();
    return Multiple{isSigned(x.dtype()) ? bits.getSExtValue()
                                        : bits.getZExtValue()};
  }
  if (!x.isKnown())
    return std::nullopt;
  Size size = knownSizes(convert(x, DType::Int64), "a size").front();
  return size.isFixed() ? Multiple{static_cast<uint64_t>(size.pin())}
                        : Multiple{1, size};
}

/// Compares at most `budget` pairs of ops, and returns false if that is too
/// few.
bool areSameWithin(Value a, Value b, int &budget) {
  if (a == b)
    return true;
  Operation *first = a.getDefiningOp();
  Operation *second = b.getDefiningOp();
  if (!first || !second || first->getNumRegions() > 0 || --budget < 0)
    return false;
  return OperationEquivalence::isEquivalentTo(
      first, second,
      [&](Value x, Value y) { return success(areSameWithin(x, y, budget)); },
      /*markEquivalent=*/nullptr, OperationEquivalence::IgnoreLocations);
}

/// An integer scalar written as a sum of known numbers and of multiples of
/// other values, in the wrapping arithmetic of one dtype.
class LinearSum {
public:
  /// Unless `isExact` is set, each minimum or maximum in a loop is replaced by
  /// one of its operands. The bits of `sides` say which, lowest first, in the
  /// order in which those ops are met.
  LinearSum(Emitter &emit, DType dtype, bool isExact, unsigned sides)
      : emit(emit), bytes(sizeOf(dtype)), isExact(isExact), sides(sides) {}

  void add(Value value, Multiple multiple, int depth = kMaxDepth) {
    Operation *op = depth > 0 ? value.getDefiningOp() : nullptr;
    if (std::optional<Multiple> known = numberOf({emit, value}))
      addTerm(nullptr, multiple * *known);
    else if (!op || !addOperands(op, multiple, depth - 1))
      addTerm(value, multiple);
  }

  /// Returns the sum, if all that is unknown in it cancels.
  std::optional<Size> value() const {
    Size sum = 0;
    for (auto [value, multiple] : terms)
      if (!value)
        sum += wrapped(multiple.factor) * multiple.size;
      else if (wrapped(multiple.factor) != 0)
        return std::nullopt;
    bool fits =
        llvm::minIntN(8 * bytes) <= sum && sum <= llvm::maxIntN(8 * bytes);
    return fits ? sum : wrapped(sum.pin());
  }

private:
  static constexpr int kMaxDepth = 8;

  void addTerm(Value value, Multiple multiple) {
    for (auto &[other, sum] : terms)
      if (sum.size.is(multiple.size) &&
          (value && other ? areSame(other, value) : other == value)) {
        sum.factor += multiple.factor;
        return;
      }
    terms.emplace_back(value, multiple);
  }

  int64_t wrapped(uint64_t number) const {
    return llvm::SignExtend64(number, 8 * bytes);
  }

  /// Whether a cast preserves the low bits that the sum works in. If the sum is
  /// not exact, a widening cast is assumed to, since its operand seldom
  /// overflows.
  bool keepsValue(ConvertOp cast) const {
    DType from = dtypeOf(cast->getOperand(0));
    size_t to = sizeOf(dtypeOf(cast->getResult(0)));
    if (!isInteger(from))
      return false;
    return isExact ? std::min(sizeOf(from), to) >= bytes
                   : to >= std::min(sizeOf(from), bytes);
  }

  bool addOperands(Operation *op, Multiple factor, int depth) {
    if (isa<AddOp, SubtractOp>(op)) {
      add(op->getOperand(0), factor, depth);
      add(op->getOperand(1), isa<AddOp>(op) ? factor : -factor, depth);
      return true;
    }
    auto cast = dyn_cast<ConvertOp>(op);
    if (cast ? keepsValue(cast) : isa<ReshapeOp>(op)) {
      add(op->getOperand(0), factor, depth);
      return true;
    }
    if (!isExact && isa<MinimumOp, MaximumOp>(op) &&
        op->getParentOfType<WhileOp>()) {
      // A known operand is probably a bound that is seldom reached, so it is
      // tried second.
      unsigned side = (sides & 1) ^ Expr(emit, op->getOperand(0)).isKnown();
      sides >>= 1;
      add(op->getOperand(side), factor, depth);
      return true;
    }
    if (!isa<MultiplyOp>(op))
      return false;
    for (unsigned side : {0, 1})
      if (std::optional<Multiple> known =
              numberOf({emit, op->getOperand(side)})) {
        add(op->getOperand(1 - side), factor * *known, depth);
        return true;
      }
    return false;
  }

  Emitter &emit;
  size_t bytes;
  bool isExact;
  unsigned sides;
  /// The value is null in a term that is known.
  SmallVector<std::pair<Value, Multiple>> terms;
};

std::optional<Size> difference(const Expr &a, const Expr &b, bool isExact,
                               unsigned sides = 0) {
  LinearSum sum(a.emitter(), a.dtype(), isExact, sides);
  sum.add(b.value(), {1});
  sum.add(a.value(), -Multiple{1});
  return sum.value();
}

} // namespace

bool areSame(Value a, Value b) {
  int budget = kMaxCompared;
  return areSameWithin(a, b, budget);
}

std::optional<Size> constantDifference(const Expr &a, const Expr &b) {
  return difference(a, b, /*isExact=*/true);
}

std::optional<Size> likelyDifference(const Expr &a, const Expr &b) {
  // Two are enough for a bound at each end of a window.
  constexpr unsigned kMaxBounds = 2;
  for (unsigned sides : llvm::seq(1U << kMaxBounds))
    if (std::optional<Size> found = difference(a, b, /*isExact=*/false, sides))
      return found;
  return std::nullopt;
}

} // namespace statelift::lowering
