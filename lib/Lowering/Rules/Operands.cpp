#include "Lowering/Rules/Operands.h"

#include "llvm/ADT/StringExtras.h"

namespace statelift::lowering {

void requireShape(StringRef what, const Sizes &shape, const Sizes &expected) {
  if (shape != expected)
    statelift::requireShape(what, shape.pin(), expected.pin());
}

void requireShapes(Node &n, Dims inputs, const Sizes &shape) {
  for (int64_t index : inputs)
    requireShape(text("its input ", index), n.input(index).shape, shape);
}

void requireAlike(Node &n, Dims inputs) {
  requireShapes(n, inputs, n.input(inputs.front()).shape);
}

std::optional<Tensor> fixedValue(const Expr &x) {
  return !isComplex(x.dtype()) && hlo::constantOf(x.value()) ? x.constant()
                                                             : std::nullopt;
}

std::optional<Sizes> wholeNumbersIn(const Expr &x) {
  constexpr int64_t kLimit = 1 << 23;
  if (!isFloat(x.dtype()) || isHalf(x.dtype()))
    return std::nullopt;
  if (auto cast = x.value().getDefiningOp<hlo::ConvertOp>()) {
    std::optional<Sizes> sizes =
        Expr(x.emitter(), cast->getOperand(0)).knownSizes();
    auto isExact = [](Size size) { return -kLimit < size && size < kLimit; };
    return sizes && llvm::all_of(*sizes, isExact) ? sizes : std::nullopt;
  }
  std::optional<Tensor> known = fixedValue(x);
  if (!known)
    return std::nullopt;
  Sizes numbers;
  for (int64_t i : llvm::seq(known->size())) {
    double number = std::get<double>(known->get(i));
    if (number != std::floor(number) || std::abs(number) >= kLimit)
      return std::nullopt;
    numbers.push_back(static_cast<int64_t>(number));
  }
  return numbers;
}

void pinTinyBlocks(const Exprs &operands, int64_t rank) {
  constexpr int64_t kMaxTinySize = 4, kMinBlocks = 8192;
  Sizes sizes;
  for (const Expr &operand : operands)
    llvm::append_range(sizes, operand.sizes().takeBack(rank));
  if (sizes.isFixed() || operands[0].emitter().isExport())
    return;
  // One formula makes one guard, so that all other calls share their code.
  Size excess = kMinBlocks - operands[0].sizes().dropBack(rank).product();
  for (Size size : sizes) {
    if (size.isSurelyAtLeast(kMaxTinySize + 1))
      return;
    excess = maxSize(excess, size - kMaxTinySize);
  }
  if (excess <= 0)
    for (Size size : sizes)
      size.pin();
}

void CheckMessage::append(const Expr &witness) {
  pattern += "{}";
  witnesses.push_back(witness);
}

void CheckMessage::append(Size size) {
  if (size.isFixed())
    pattern += text(size);
  else
    append(emit.number(size, DType::Int64));
}

void CheckMessage::append(const Sizes &shape) {
  llvm::ListSeparator separator;
  pattern += '[';
  for (Size size : shape) {
    pattern += StringRef(separator);
    append(size);
  }
  pattern += ']';
}

} // namespace statelift::lowering
