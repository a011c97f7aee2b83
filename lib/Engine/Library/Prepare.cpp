#include "Engine/Library/Library.h"
#include "Support/Attributes.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Emits an op before `user`, and has the op work out its shape.
template <typename Op, typename... Arguments>
Value insert(Operation *user, Value first, Arguments... arguments) {
  OpBuilder builder(user);
  auto op =
      Op::create(builder, user->getLoc(), first.getType(), first, arguments...);
  op->getResult(0).setType(
      tensorType(op.getContext(), dtypeOf(first), op.inferShape()));
  return op->getResult(0);
}

/// Has each operand of a large product be a stack of matrices in memory.
void layOutForLibrary(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  std::array<Shape, 2> batch{dims.getLhsBatchingDimensions(),
                             dims.getRhsBatchingDimensions()};
  std::array<Shape, 2> summed{dims.getLhsContractingDimensions(),
                              dims.getRhsContractingDimensions()};
  for (unsigned side : {0, 1}) {
    Value operand = dot->getOperand(side);
    size_t rank = shapeOf(operand).size();
    if (matrixOrder(rank, batch[side], summed[side]))
      continue;
    Shape order = batch[side];
    llvm::append_range(order, otherDimensions(rank, batch[side], summed[side]));
    llvm::append_range(order, summed[side]);
    dot->setOperand(side, insert<TransposeOp>(dot, operand, order));
    Shape all = otherDimensions(rank, {});
    batch[side] = ArrayRef(all).take_front(batch[side].size());
    summed[side] = ArrayRef(all).take_back(summed[side].size());
  }
  dot.setDotDimensionNumbersAttr(DotDimensionsAttr::get(
      dot.getContext(), batch[0], batch[1], summed[0], summed[1]));
}

/// Our own loops read no padding, and the library reads no dilated input.
void makePaddingExplicit(ConvolutionOp convolution) {
  Shape ones(convolution.getLhsDilation().size(), 1);
  if (convolution.getLhsDilation().equals(ones) &&
      (usesLibrary(convolution) ||
       llvm::all_of(convolution.getPaddingValues(), std::logical_not())))
    return;
  size_t rank = ones.size() + 2;
  Shape low(rank);
  Shape high(rank);
  Shape interior(rank);
  Shape padding = convolution.getPaddingValues();
  for (auto [d, dilation] : llvm::enumerate(convolution.getLhsDilation())) {
    low[d + 1] = padding[2 * d];
    high[d + 1] = padding[2 * d + 1];
    interior[d + 1] = dilation - 1;
  }
  OpBuilder builder(convolution);
  Type scalar =
      tensorType(builder.getContext(), dtypeOf(convolution.getLhs()), {});
  Value zero =
      ConstantOp::create(builder, convolution.getLoc(),
                         cast<ElementsAttr>(builder.getZeroAttr(scalar)));
  convolution.getLhsMutable().set(insert<PadOp>(
      convolution, convolution.getLhs(), zero, low, high, interior));
  convolution.setLhsDilation(ones);
  convolution.setPaddingAttr(cast<DenseIntElementsAttr>(
      builder.getZeroAttr(convolution.getPadding().getType())));
}

} // namespace

void prepareForLibrary(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (auto dot = dyn_cast<DotGeneralOp>(op); dot && isLargeProduct(dot))
      layOutForLibrary(dot);
    else if (auto convolution = dyn_cast<ConvolutionOp>(op))
      makePaddingExplicit(convolution);
  });
}

} // namespace statelift::engine
