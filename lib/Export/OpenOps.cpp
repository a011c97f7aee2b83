#include "Export/OpenOps.h"

namespace statelift {

using namespace lowering;

Expr clampedStart(const Expr &x, int64_t axis, Value start, Size size) {
  return clamp(convert(Expr(x.emitter(), start), DType::Int64), 0,
               x.extent(axis) - size);
}

void padBeforehand(Emitter &emit, hlo::ConvolutionOp convolution) {
  Expr input(emit, convolution.getLhs());
  Sizes widths = convolution.getPaddingValues();
  Sizes low = Sizes::filled(input.rank());
  Sizes high = low;
  Shape interior(input.rank());
  for (auto [d, dilation] : llvm::enumerate(convolution.getLhsDilation())) {
    low[d + 1] = widths[2 * d];
    high[d + 1] = widths[2 * d + 1];
    interior[d + 1] = dilation - 1;
  }
  convolution.getLhsMutable().set(pad(input, 0, low, high, interior).value());
  convolution.setLhsDilation(Shape(input.rank() - 2, 1));
  convolution.setPaddingAttr(DenseIntElementsAttr::get(
      convolution.getPadding().getType(), Shape(widths.size())));
}

} // namespace statelift
