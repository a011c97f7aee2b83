#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {

using namespace hlo;

bool isInvariant(Value value, WhileOp loop) {
  return !loop->isAncestor(value.getParentRegion()->getParentOp());
}

Value emitReshape(OpBuilder &builder, Value value, ArrayRef<int64_t> shape) {
  if (shapeOf(value) == shape)
    return value;
  return ReshapeOp::create(
      builder, value.getLoc(),
      tensorType(builder.getContext(), dtypeOf(value), shape), value);
}

Value emitZero(OpBuilder &builder, Value like) {
  Type scalar = tensorType(builder.getContext(), dtypeOf(like), {});
  return ConstantOp::create(builder, like.getLoc(),
                            cast<ElementsAttr>(builder.getZeroAttr(scalar)));
}

Value emitPad(OpBuilder &builder, Value value, ArrayRef<int64_t> low,
              ArrayRef<int64_t> high, ArrayRef<int64_t> interior) {
  Value zero = emitZero(builder, value);
  return emitShaped<PadOp>(builder, value, zero, low, high, interior);
}

} // namespace statelift::engine
