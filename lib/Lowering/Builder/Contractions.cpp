// Sums of products: Fourier transforms, convolutions and matrix products.

#include "Lowering/Builder/Library.h"

namespace statelift::lowering {

using namespace hlo;

Expr fourier(Expr x, int64_t axis, bool inverse) {
  require(isComplex(x.dtype()), ErrorKind::Unsupported,
          "a Fourier transform needs complex numbers");
  if (x.count() == 0)
    return x;
  int64_t length = x.dim(axis);
  if (suitsLibrary(x))
    return callLibrary<library::FourierOp>({typeOf(x)}, x, x.axis(axis),
                                           inverse)[0];
  Emitter &emit = x.emitter();
  Value rows = emit.pack(moveAxis(x, axis, -1));
  Value transformed =
      FftOp::create(emit.builder, emit.loc, rows.getType(), rows,
                    inverse ? FftType::IFFT : FftType::FFT, Shape{length});
  return moveAxis(emit.unpack(transformed), -1, axis);
}

Expr convolve(Expr input, Expr filter, const ConvolutionWindow &window) {
  Emitter &emit = input.emitter();
  MLIRContext *context = emit.builder.getContext();
  // Our convolution op takes no negative padding, so the input is cropped
  // beforehand.
  ConvolutionWindow plain = window;
  size_t rank = window.strides.size();
  if (llvm::any_of(joinSizes({window.low, window.high}),
                   [](Size width) { return width < 0; })) {
    Shape gaps = window.inputDilations;
    for (int64_t &gap : gaps)
      --gap;
    input = pad(input, 0, joinSizes({0, window.low, 0}),
                joinSizes({0, window.high, 0}), join({0, gaps, 0}));
    plain.low = plain.high = Sizes::filled(rank);
    plain.inputDilations = Shape(rank, 1);
  }
  Sizes padding;
  for (auto [low, high] : llvm::zip(plain.low, plain.high))
    llvm::append_values(padding, low, high);
  return emit.make<ConvolutionOp>(
      input.dtype(), {}, input.value(), filter.value(), plain.strides,
      DenseIntElementsAttr::get(
          emit.type(DType::Int64, {static_cast<int64_t>(rank), 2}),
          encodeSizes(padding)),
      plain.inputDilations, plain.filterDilations,
      ConvDimensionsAttr::get(context, rank),
      static_cast<uint64_t>(plain.groups), uint64_t{1}, fullPrecision(context));
}

Expr dot(Expr a, Expr b, Dims aContracted, Dims bContracted, Dims aBatch,
         Dims bBatch) {
  Emitter &emit = a.emitter();
  MLIRContext *context = emit.builder.getContext();
  auto dims =
      DotDimensionsAttr::get(context, aBatch, bBatch, aContracted, bContracted);
  auto multiply = [&](const Expr &x, const Expr &y) {
    return emit.make<DotGeneralOp>(x.dtype(), {}, x.value(), y.value(), dims,
                                   fullPrecision(context));
  };
  if (!isComplex(a.dtype()))
    return multiply(a, b);
  return complex(multiply(real(a), real(b)) - multiply(imag(a), imag(b)),
                 multiply(real(a), imag(b)) + multiply(imag(a), real(b)));
}

Expr matmul(Expr a, Expr b, bool transposeA, bool transposeB) {
  require(a.rank() >= 2 && b.rank() >= 2, "the shapes ", a.sizes(), " and ",
          b.sizes(), " are not both of matrices");
  // If the whole batch shares one matrix, a single large product does the work.
  if (b.sizes().dropBack(2).is(Sizes::filled(b.rank() - 2, 1))) {
    while (a.rank() < b.rank())
      a = expandDims(a, 0);
    return dot(a, reshape(b, b.sizes().takeBack(2)),
               a.axis(transposeA ? -2 : -1), transposeB ? 1 : 0);
  }
  Sizes batch = broadcastShapes(a.sizes().dropBack(2), b.sizes().dropBack(2));
  a = broadcastTo(a, joinSizes({batch, a.sizes().takeBack(2)}));
  b = broadcastTo(b, joinSizes({batch, b.sizes().takeBack(2)}));
  Shape axes = otherDimensions(batch.size(), {});
  return dot(a, b, a.axis(transposeA ? -2 : -1), b.axis(transposeB ? -1 : -2),
             axes, axes);
}

} // namespace statelift::lowering
