// Chooses the convolutions that run faster in a kernel of their own than as a
// nest of loops. Those kernels pad as they read.

#include "Engine/Rewrite/Epilogue.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Exec/Kernels/DepthwiseRow.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Fewer channels would leave most lanes idle.
constexpr int64_t kMinDepthwiseChannels = 8;
/// With fewer channels, the transforms cost more than they save.
constexpr int64_t kMinWinogradChannels = 16;
/// With fewer elements, a call costs more than generated loops do.
constexpr int64_t kMinDepthwiseElements = 1024;
/// How many ops may lie between a filter and the weights that it is made from.
constexpr int kMaxFilterDepth = 8;

bool isPlain(ConvolutionOp op) {
  auto areOnes = [](ArrayRef<int64_t> numbers) {
    return numbers.equals({1, 1});
  };
  return dtypeOf(op) == DType::Float32 && areOnes(op.getLhsDilation()) &&
         areOnes(op.getRhsDilation()) && sizesOf(op.getRhs()).isFixed() &&
         countOf(op) > 0 && countOf(op.getLhs()) > 0 &&
         countOf(op.getRhs()) > 0;
}

bool isDepthwise(ConvolutionOp op) {
  Shape filter = sizesOf(op.getRhs()).pin();
  // The kernel lists the inputs between windows too, so they must be few.
  return filter[2] == 1 &&
         filter[3] == static_cast<int64_t>(op.getFeatureGroupCount()) &&
         filter[3] >= kMinDepthwiseChannels && op.getWindowStrides()[0] <= 2 &&
         exec::hasDepthwiseRow(filter[1], op.getWindowStrides()[1]) &&
         typicalCount(op) >= kMinDepthwiseElements;
}

bool isMadeFromWeights(Value value, int depth = 0) {
  Operation *op = value.getDefiningOp();
  return isWeight(value) ||
         (op && depth < kMaxFilterDepth && isa<ShapedOp, ConstantOp>(op) &&
          llvm::all_of(
              op->getOperands(),
              [&](Value operand) {
                return isMadeFromWeights(operand, depth + 1);
              }));
}

/// A filter that is being trained is left alone. An optimizer that divides by a
/// gradient's magnitude would turn the method's rounding errors into steps.
bool suitsWinograd(ConvolutionOp op) {
  Shape filter = sizesOf(op.getRhs()).pin();
  if (filter[0] != 3 || filter[1] != 3 || op.getFeatureGroupCount() != 1 ||
      !op.getWindowStrides().equals({1, 1}) ||
      std::min(filter[2], filter[3]) < kMinWinogradChannels ||
      !isMadeFromWeights(op.getRhs()))
    return false;
  // These count multiplications for a pair of channels. The transform of the
  // filter costs as much as those of four tiles, and more if it is computed.
  Sizes shape = sizesOf(op);
  auto tilesAlong = [&](size_t d) {
    return llvm::divideCeilSigned(typicalSize(shape[d]), 4);
  };
  int64_t tiles = typicalSize(shape[0]) * tilesAlong(1) * tilesAlong(2);
  return 40 * (tiles + (isWeight(storageOf(op.getRhs())) ? 4 : 12)) <
         9 * typicalCount(shape.dropBack());
}

/// Returns the image without any zeros that a pad puts around it, and adds
/// those before it to `low`.
Value withoutPadding(Value image, Sizes &low) {
  auto pad = image.getDefiningOp<PadOp>();
  if (!pad)
    return image;
  std::optional<APFloat> filler = uniformValue(pad.getPaddingValue());
  Sizes before = pad.getEdgePaddingLow();
  Sizes after = pad.getEdgePaddingHigh();
  auto isAdded = [](Size size) { return size.isSurelyAtLeast(0); };
  if (!filler || !filler->isPosZero() ||
      !llvm::all_of(pad.getInteriorPadding(), std::logical_not()) ||
      !areZeros({before[0], after[0], before[3], after[3]}) ||
      !llvm::all_of(joinSizes({before, after}), isAdded) ||
      countOf(pad.getOperand()) == 0)
    return image;
  low[0] += before[1];
  low[1] += before[2];
  return pad.getOperand();
}

/// Returns the parts of a concatenation along the channels, or else the image.
SmallVector<Value> partsOf(Value image) {
  auto concatenation = image.getDefiningOp<ConcatenateOp>();
  bool isReadInParts =
      concatenation && concatenation.getDimension() == 3 && image.hasOneUse() &&
      llvm::all_of(concatenation->getOperands(), [](Value part) {
        return sizesOf(part).back().fixed() >= kMinWinogradChannels;
      });
  return isReadInParts ? SmallVector<Value>(concatenation->getOperands())
                       : SmallVector<Value>{image};
}

void replace(ConvolutionOp op, StringRef method) {
  Sizes padding = op.getPaddingValues();
  Sizes low{padding[0], padding[2]};
  Value image = withoutPadding(op.getLhs(), low);
  OpBuilder builder(op);
  op.replaceAllUsesWith(
      library::ConvolveOp::create(
          builder, op.getLoc(), op.getType(),
          method == library::kWinograd ? partsOf(image)
                                       : SmallVector<Value>{image},
          op.getRhs(), /*extras=*/{}, method, encodeSizes(sizesOf(op)),
          op.getWindowStrides(), encodeSizes(low), builder.getArrayAttr({}),
          /*bounds=*/{}, sizesOf(op).back().pin())
          .getResult());
  op.erase();
}

} // namespace

void formImageConvolutions(func::FuncOp function) {
  function.walk([](ConvolutionOp op) {
    if (isPlain(op) && isDepthwise(op))
      replace(op, library::kDepthwise);
    else if (isPlain(op) && suitsWinograd(op))
      replace(op, library::kWinograd);
  });
}

} // namespace statelift::engine
