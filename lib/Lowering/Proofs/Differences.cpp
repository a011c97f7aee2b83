#include "Lowering/Proofs/Differences.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

constexpr int kMaxCompared = 256;

std::optional<uint64_t> integerOf(Value value) {
  DenseElementsAttr known = constantOf(value);
  if (!known)
    return std::nullopt;
  APInt bits = *known.value_begin<APInt>();
  return isSigned(dtypeOf(value)) ? bits.getSExtValue() : bits.getZExtValue();
}

/// If one of the op's two operands is a constant, returns the other operand and
/// that constant.
std::optional<std::pair<Value, uint64_t>> splitOffConstant(Operation *op) {
  for (unsigned side : {0, 1})
    if (std::optional<uint64_t> known = integerOf(op->getOperand(side)))
      return {{op->getOperand(1 - side), *known}};
  return std::nullopt;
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

/// An integer scalar written as a constant plus multiples of other values, in
/// the wrapping arithmetic of one dtype.
class LinearSum {
public:
  /// Unless `isExact` is set, each minimum or maximum in a loop is replaced by
  /// one of its operands. The bits of `sides` say which, lowest first, in the
  /// order in which those ops are met.
  LinearSum(DType dtype, bool isExact, unsigned sides)
      : bytes(sizeOf(dtype)), isExact(isExact), sides(sides) {}

  void add(Value value, uint64_t factor, int depth = kMaxDepth) {
    Operation *op = depth > 0 ? value.getDefiningOp() : nullptr;
    if (std::optional<uint64_t> known = integerOf(value))
      constant += factor * *known;
    else if (!op || !addOperands(op, factor, depth - 1))
      multipleOf(value) += factor;
  }

  /// Returns the sum, if everything but its constant cancels.
  std::optional<int64_t> value() const {
    if (llvm::any_of(llvm::make_second_range(multiples),
                     [&](uint64_t factor) { return wrapped(factor) != 0; }))
      return std::nullopt;
    return wrapped(constant);
  }

private:
  static constexpr int kMaxDepth = 8;

  uint64_t &multipleOf(Value value) {
    for (auto &[known, factor] : multiples)
      if (areSame(known, value))
        return factor;
    return multiples.emplace_back(value, 0).second;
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

  bool addOperands(Operation *op, uint64_t factor, int depth) {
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
      // A constant operand is probably a bound that is seldom reached, so it is
      // tried second.
      unsigned side = (sides & 1) ^ integerOf(op->getOperand(0)).has_value();
      sides >>= 1;
      add(op->getOperand(side), factor, depth);
      return true;
    }
    auto parts = isa<MultiplyOp>(op) ? splitOffConstant(op) : std::nullopt;
    if (parts)
      add(parts->first, factor * parts->second, depth);
    return parts.has_value();
  }

  size_t bytes;
  bool isExact;
  unsigned sides;
  // These are unsigned, so that overflow wraps as the program's own would.
  uint64_t constant = 0;
  SmallVector<std::pair<Value, uint64_t>> multiples;
};

std::optional<int64_t> difference(const Expr &a, const Expr &b, bool isExact,
                                  unsigned sides = 0) {
  LinearSum sum(a.dtype(), isExact, sides);
  sum.add(b.value(), 1);
  sum.add(a.value(), ~uint64_t{0});
  return sum.value();
}

} // namespace

bool areSame(Value a, Value b) {
  int budget = kMaxCompared;
  return areSameWithin(a, b, budget);
}

std::optional<int64_t> constantDifference(const Expr &a, const Expr &b) {
  return difference(a, b, /*isExact=*/true);
}

std::optional<int64_t> likelyDifference(const Expr &a, const Expr &b) {
  // Two are enough for a bound at each end of a window.
  constexpr unsigned kMaxBounds = 2;
  for (unsigned sides : llvm::seq(1U << kMaxBounds))
    if (std::optional<int64_t> found =
            difference(a, b, /*isExact=*/false, sides))
      return found;
  return std::nullopt;
}

} // namespace statelift::lowering
