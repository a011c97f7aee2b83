#include "Engine/Rewrite/Broadcasts.h"

#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Returns a bit for each dimension along which `value` may vary.
uint64_t varyingDimensions(Value value) {
  if (DenseElementsAttr known = constantOf(value); known && known.isSplat())
    return 0;
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  uint64_t inner = broadcast ? varyingDimensions(broadcast.getOperand()) : 0;
  uint64_t varying = 0;
  if (broadcast)
    for (auto [from, to] : llvm::enumerate(broadcast.getBroadcastDimensions()))
      varying |= (inner >> from & 1) << to;
  else
    for (auto [d, size] : llvm::enumerate(sizesOf(value)))
      varying |= uint64_t{!size.is(1)} << d;
  return varying;
}

} // namespace

Sizes distinctSizes(Value value) {
  uint64_t varying = 0;
  Operation *op = value.getDefiningOp();
  for (Value source : isa_and_present<ElementwiseOp>(op)
                          ? ValueRange(op->getOperands())
                          : ValueRange(value))
    varying |= varyingDimensions(source);
  Sizes sizes = sizesOf(value);
  for (auto [d, size] : llvm::enumerate(sizes))
    size = (varying >> d & 1) != 0 ? size : 1;
  return sizes;
}

Value emitCorner(OpBuilder &builder, Value value, const Sizes &sizes) {
  if (auto broadcast = value.getDefiningOp<BroadcastOp>();
      broadcast && sizesOf(broadcast.getOperand()).is(sizes) &&
      llvm::is_sorted(broadcast.getBroadcastDimensions()))
    return broadcast.getOperand();
  return emitShaped<SliceOp>(builder, value, Sizes::filled(sizes.size()), sizes,
                             Shape(sizes.size(), 1));
}

} // namespace statelift::engine
