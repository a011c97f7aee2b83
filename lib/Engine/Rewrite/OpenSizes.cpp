#include "Engine/Rewrite/OpenSizes.h"

#include "Base/Limits.h"
#include "Dialect/Library/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Sizes/SizeSpace.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Strides and windows can shrink a nominal size to nothing.
constexpr int64_t kMinTypicalSize = 4;

bool isEncoded(Type type) {
  return cast<RankedTensorType>(type).getEncoding() != nullptr;
}

bool hasCode(ArrayRef<int64_t> numbers) {
  return !llvm::equal(decodeSizes(numbers).samples(), numbers);
}

bool hasCode(NamedAttribute attribute) {
  if (auto numbers = dyn_cast<DenseI64ArrayAttr>(attribute.getValue()))
    return hasCode(numbers.asArrayRef());
  return false;
}

/// A contraction's sizes follow from the types of its operands and its result,
/// but for where it starts.
bool hasCode(Operation *op) {
  if (auto contract = dyn_cast<library::ContractOp>(op))
    for (auto nest : contract.getNests().getAsRange<library::NestAttr>())
      if (hasCode(nest.getStart()) || hasCode(nest.getSizes()))
        return true;
  return llvm::any_of(op->getAttrDictionary(), [](NamedAttribute attribute) {
    return hasCode(attribute);
  });
}

void resolveTypes(ValueRange values) {
  for (Value value : values)
    if (isEncoded(value.getType()))
      value.setType(
          tensorType(value.getContext(), dtypeOf(value), sizesOf(value)));
}

Value emitElement(OpBuilder &builder, SizesOp op, Size size) {
  RankedTensorType type = tensorType(op.getContext(), dtypeOf(op), {1});
  return SizesOp::create(builder, op.getLoc(), type, Sizes(size));
}

} // namespace

int64_t typicalSize(Size size) {
  if (std::optional<int64_t> fixed = size.fixed())
    return *fixed;
  return std::max(std::abs(size.nominal()), kMinTypicalSize);
}

int64_t typicalCount(const Sizes &shape) {
  double count = 1;
  for (Size size : shape)
    count *= static_cast<double>(typicalSize(size));
  return static_cast<int64_t>(std::min<double>(count, kMaxElements));
}

int64_t typicalCount(Value value) {
  return isEncoded(value.getType()) ? typicalCount(sizesOf(value))
                                    : numElements(value);
}

int64_t typicalBytes(Value value) {
  return typicalCount(value) * static_cast<int64_t>(sizeOf(dtypeOf(value)));
}

Size bytesOf(Value value) {
  return isEncoded(value.getType()) ? countOf(value) * sizeOf(dtypeOf(value))
                                    : Size(byteSizeOf(value));
}

std::optional<Size> exactQuotient(Size dividend, Size divisor) {
  if (divisor <= 0 || dividend.sample() % divisor.sample() != 0)
    return std::nullopt;
  Size quotient = floorDiv(dividend, divisor);
  return (quotient * divisor).is(dividend) ? std::optional(quotient)
                                           : std::nullopt;
}

bool areZeros(const Sizes &sizes) {
  return llvm::all_of(sizes, [](Size size) { return size.is(0); });
}

bool mentionsOpenSize(Operation *op) {
  if (!SizeSpace::find())
    return false;
  WalkResult search = op->walk([](Operation *inner) {
    bool isOpen = llvm::any_of(inner->getOperandTypes(), isEncoded) ||
                  llvm::any_of(inner->getResultTypes(), isEncoded) ||
                  hasCode(inner);
    return isOpen ? WalkResult::interrupt() : WalkResult::advance();
  });
  return search.wasInterrupted();
}

void resolveSizes(func::FuncOp function) {
  if (SizeSpace *space = SizeSpace::find();
      !space || space->openSizes().empty())
    return;
  function.walk([](Block *block) {
    resolveTypes(block->getArguments());
    for (Operation &op : *block) {
      resolveTypes(op.getResults());
      if (!isa<SliceOp, DynamicSliceOp, GatherOp, PadOp>(op))
        continue;
      for (NamedAttribute attribute : op.getAttrDictionary())
        if (hasCode(attribute))
          op.setAttr(attribute.getName(),
                     DenseI64ArrayAttr::get(
                         op.getContext(),
                         encodeSizes(decodeSizes(
                             cast<DenseI64ArrayAttr>(attribute.getValue())))));
    }
  });
}

void skipIdlePadding(func::FuncOp function) {
  // A shorter sum is never spread across lanes, so its order does not depend on
  // where its terms come from.
  constexpr int64_t kMaxTerms = 7;
  auto isIdle = [](Operation *op) {
    return isa_and_present<hlo::PadOp, hlo::SliceOp>(op) &&
           sizesOf(op->getOperand(0)).samples() ==
               sizesOf(op->getResult(0)).samples();
  };
  function.walk([&](hlo::ReduceWindowOp windows) {
    if (numElements(windows.getWindowDimensions()) > kMaxTerms)
      return;
    for (OpOperand &input : windows.getInputsMutable())
      while (Operation *op = input.get().getDefiningOp()) {
        if (!mentionsOpenSize(op) || !isIdle(op))
          break;
        input.set(op->getOperand(0));
        if (op->use_empty())
          op->erase();
      }
  });
}

void splitSizesOps(func::FuncOp function) {
  function.walk([](SizesOp op) {
    Sizes elements = op.getElements();
    if (elements.size() == 1)
      return;
    OpBuilder builder(op);
    auto parts = llvm::map_to_vector(
        elements, [&](Size size) { return emitElement(builder, op, size); });
    Value all = ConcatenateOp::create(
        builder, op.getLoc(),
        tensorType(op.getContext(), dtypeOf(op), elements.size()), parts, 0);
    op.replaceAllUsesWith(emitReshape(builder, all, sizesOf(op)));
    op.erase();
  });
}

} // namespace statelift::engine
