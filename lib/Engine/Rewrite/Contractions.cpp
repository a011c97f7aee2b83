// Turns each large product and convolution into a library.contract, which
// describes it as nests of loops.

#include "Engine/Rewrite/Contract.h"
#include "Engine/Rewrite/NarrowWeights.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "Engine/Rewrite/Views.h"

#include <numeric>

namespace statelift::engine {
namespace {

using namespace hlo;

/// With fewer multiplications to a matrix, a call costs more than it saves.
constexpr double kMinWork = 1 << 12;
/// A vector's product with a weight is worth a call if the weight has this many
/// columns and elements. A loop with no calls may become one routine, so there
/// it must be large enough to need threads, or be one of many, as in a decoder.
constexpr int64_t kMinVectorColumns = 64;
constexpr int64_t kMinVectorWeight = 1 << 15;
constexpr int64_t kMinVectorWeightInLoop = 1 << 19;
constexpr int64_t kMinWeightsOfDecoder = 1 << 20;
/// Groups of fewer channels would leave most lanes idle.
constexpr int64_t kMinGroupColumns = 4;

/// `matrices` has the dimensions of the batch, and `terms` those that are
/// summed.
bool isWorthCall(Value result, const Sizes &matrices, const Sizes &terms) {
  return (dtypeOf(result) == DType::Float32 ||
          dtypeOf(result) == DType::Float64) &&
         countOf(result) > 0 && terms.product() > 0 &&
         static_cast<double>(typicalCount(result)) * typicalCount(terms) /
                 typicalCount(matrices) >=
             kMinWork;
}

Size sizeAlong(Value value, ArrayRef<int64_t> dimensions) {
  return sizesOf(value).pick(dimensions).product();
}

/// Returns the view through which a product reads its right operand. Unless it
/// is a packed weight, an operand whose columns are not adjacent is transposed
/// in each run of the contraction. So in a loop that does not change it, this
/// emits a transpose that can be hoisted.
View viewOfRhs(DotGeneralOp dot) {
  View view = View::ofPart(dot.getRhs(), sizesOf(dot.getRhs()));
  Shape free = freeDimensions(dot, 1);
  auto loop = dyn_cast<WhileOp>(dot->getParentOp());
  if (!loop || !isInvariant(view.storage, loop) ||
      view.strides[free.back()].is(1) || isWeight(view.storage) ||
      isWidenedWeight(view.storage))
    return view;
  Shape order = otherDimensions(view.shape.size(), free);
  llvm::append_range(order, free);
  OpBuilder builder(dot);
  Value copy = emitShaped<TransposeOp>(builder, dot.getRhs(), order);
  view = View::plain(copy, view.shape);
  for (auto [d, stride] : llvm::zip(order, sizesOf(copy).rowMajorStrides()))
    view.strides[d] = stride;
  return view;
}

bool hasManyWeights(WhileOp loop) {
  int64_t total = 0;
  return loop
      .walk([&](DotGeneralOp dot) {
        total += countOf(dot.getRhs()).fixed().value_or(0);
        return WalkResult(success(total < kMinWeightsOfDecoder));
      })
      .wasInterrupted();
}

/// With a vector on one side, reading the matrix is all the work. A call then
/// pays only if it reads a packed weight.
bool hasLargeWeight(DotGeneralOp dot) {
  Size columns = sizeAlong(dot.getRhs(), freeDimensions(dot, 1));
  std::optional<int64_t> count = countOf(dot.getRhs()).fixed();
  auto loop = dot->getParentOfType<WhileOp>();
  return dtypeOf(dot) == DType::Float32 &&
         columns.fixed() >= kMinVectorColumns && count >= kMinVectorWeight &&
         (!loop || count >= kMinVectorWeightInLoop || hasManyWeights(loop)) &&
         hasLastingRhs(engine::describe(dot));
}

bool isLarge(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  return (sizeAlong(dot.getLhs(), freeDimensions(dot, 0)) > 1
              ? sizeAlong(dot.getRhs(), freeDimensions(dot, 1)) > 1
              : hasLargeWeight(dot)) &&
         isWorthCall(
             dot, sizesOf(dot.getLhs()).pick(dims.getLhsBatchingDimensions()),
             sizesOf(dot.getLhs()).pick(dims.getLhsContractingDimensions()));
}

/// Only the right operand can be narrow. So a product with a large narrow
/// weight on its left is mirrored, and its result is transposed.
void putNarrowWeightOnRight(DotGeneralOp dot) {
  auto isNarrow = [](Value operand) {
    return isWidenedWeight(View::of(operand, sizesOf(operand)).storage);
  };
  if (typicalCount(dot.getLhs()) <
          std::max(kMinVectorWeight, typicalCount(dot.getResult())) ||
      !isNarrow(dot.getLhs()) || isNarrow(dot.getRhs()))
    return;
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  Shape order = otherDimensions(rankOf(dot), {});
  std::rotate(order.begin() + std::ssize(dims.getLhsBatchingDimensions()),
              order.end() - std::ssize(freeDimensions(dot, 0)), order.end());
  dot->setOperands({dot.getRhs(), dot.getLhs()});
  dot.setDotDimensionNumbersAttr(DotDimensionsAttr::get(
      dot.getContext(), dims.getRhsBatchingDimensions(),
      dims.getLhsBatchingDimensions(), dims.getRhsContractingDimensions(),
      dims.getLhsContractingDimensions()));
  dot.getResult().setType(
      tensorType(dot.getContext(), dtypeOf(dot), dot.inferShape()));
  OpBuilder builder(dot->getNextNode());
  Value result = emitShaped<TransposeOp>(builder, dot, order);
  dot.getResult().replaceAllUsesExcept(result, result.getDefiningOp());
}

/// Returns the value's shape, with its last dimension split into the groups and
/// the channels within a group.
Sizes grouped(Value value, ConvolutionOp convolution) {
  auto groups = static_cast<int64_t>(convolution.getFeatureGroupCount());
  Sizes shape = sizesOf(value).dropBack();
  shape.append({groups, sizesOf(value).back() / groups});
  return shape;
}

bool isLarge(ConvolutionOp convolution) {
  Sizes terms = sizesOf(convolution.getRhs()).dropBack();
  Sizes out = grouped(convolution, convolution);
  Size groups = out.end()[-2];
  if (countOf(convolution.getLhs()) == 0)
    return false;
  if (groups == 1 || out.back() >= kMinGroupColumns)
    return isWorthCall(convolution, groups, terms);
  // The groups can be the lanes, if they are adjacent everywhere.
  View lhs = View::of(convolution.getLhs(),
                      grouped(convolution.getLhs(), convolution));
  return isWorthCall(convolution, {}, terms) && out.back() == 1 &&
         (lhs.strides.end()[-2] == 1 || lhs.shape.back() == 1);
}

/// Returns a size that has few values, with a guard on it alone. To pin it
/// would pin the open sizes within it.
int64_t guardedValue(Size size) {
  std::ignore = size == size.sample();
  return size.sample();
}

/// Where the input is dilated, most of the filter meets zeros. Results that lie
/// one dilation apart use the same taps, so each such phase gets its own nest,
/// with only those. Splits each of `nests` along spatial dimension `d`.
std::vector<Nest> splitByPhase(ArrayRef<Nest> nests, ConvolutionOp convolution,
                               size_t d, Offsets step) {
  Size size = sizesOf(convolution)[d + 1];
  Size taps = sizesOf(convolution.getRhs())[d];
  // A step that is never taken may be large enough to overflow.
  auto stepAmong = [](Size count, int64_t step) {
    return step != 1 && count > 1 ? step : 1;
  };
  int64_t stride = stepAmong(size, convolution.getWindowStrides()[d]);
  int64_t gap = stepAmong(taps, convolution.getRhsDilation()[d]);
  int64_t phases = convolution.getLhsDilation()[d];
  // The rest of the padding is in the operand.
  int64_t low = guardedValue(convolution.getPaddingValues()[2 * d] % phases);
  int64_t tapStep = phases / std::gcd(gap, phases);

  std::vector<Nest> split;
  for (int64_t phase = 0; phase < phases && phase < size; ++phase) {
    auto position = [&](int64_t tap) {
      return phase * stride + tap * gap - low;
    };
    int64_t first = 0;
    while (first < taps && position(first) % phases != 0)
      ++first;
    for (Nest nest : nests) {
      if (first < taps) {
        nest.start.lhs += position(first) / phases * step.lhs;
        nest.start.rhs += first * step.rhs;
      }
      nest.start.out += phase * step.out;
      nest.axes.push_back({ceilDiv(size - phase, phases),
                           {stride * step.lhs, 0, phases * step.out}});
      nest.axes.push_back(
          {ceilDiv(taps - first, tapStep),
           {tapStep * gap / phases * step.lhs, tapStep * step.rhs}});
      split.push_back(std::move(nest));
    }
  }
  return split;
}

Contract describe(ConvolutionOp convolution) {
  Sizes shape = grouped(convolution, convolution);
  Sizes out = shape.rowMajorStrides();
  size_t group = shape.size() - 2;
  size_t channel = group + 1;
  auto viewOf = [&](Value operand, auto makeView) {
    View view = makeView(operand, grouped(operand, convolution));
    bool needsLanes = shape[group] > 1 && shape[channel] == 1;
    return needsLanes && view.strides[group] != 1
               ? View::plain(operand, view.shape)
               : view;
  };
  Sizes low = Sizes::filled(shape.size());
  Sizes high = low;
  Sizes padding = convolution.getPaddingValues();
  for (auto [d, dilation] : llvm::enumerate(convolution.getLhsDilation())) {
    low[d + 1] = padding[2 * d] / dilation;
    high[d + 1] = padding[2 * d + 1] / dilation;
  }
  OpBuilder builder(convolution);
  View lhs = viewOf(convolution.getLhs(), View::of).padded(builder, low, high);
  View rhs = viewOf(convolution.getRhs(), View::ofPart);

  std::vector<Nest> nests{
      {{lhs.start, rhs.start},
       {{shape[0], {lhs.strides[0], 0, out[0]}},
        {shape[group], {lhs.strides[group], rhs.strides[group], out[group]}},
        {shape[channel], {0, rhs.strides[channel], 1}},
        {lhs.shape[channel], {lhs.strides[channel], rhs.strides[group - 1]}}}}};
  for (size_t d = 0; d + 1 < group; ++d)
    nests = splitByPhase(nests, convolution, d,
                         {lhs.strides[d + 1], rhs.strides[d], out[d + 1]});
  return {lhs.storage, rhs.storage, nests, {sizesOf(convolution).back()}};
}

/// Pads and dilates the input with an op of its own, since generated loops can
/// do neither.
void makePaddingExplicit(ConvolutionOp convolution) {
  Shape ones(convolution.getLhsDilation().size(), 1);
  if (convolution.getLhsDilation().equals(ones) &&
      areZeros(convolution.getPaddingValues()))
    return;
  size_t rank = ones.size() + 2;
  Sizes low = Sizes::filled(rank);
  Sizes high = low;
  Shape interior(rank);
  Sizes padding = convolution.getPaddingValues();
  for (auto [d, dilation] : llvm::enumerate(convolution.getLhsDilation())) {
    low[d + 1] = padding[2 * d];
    high[d + 1] = padding[2 * d + 1];
    interior[d + 1] = dilation - 1;
  }
  OpBuilder builder(convolution);
  convolution.getLhsMutable().set(
      emitPad(builder, convolution.getLhs(), low, high, interior));
  convolution.setLhsDilation(ones);
  convolution.setPaddingAttr(cast<DenseIntElementsAttr>(
      builder.getZeroAttr(convolution.getPadding().getType())));
}

} // namespace

Shape freeDimensions(DotGeneralOp dot, unsigned side) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  size_t rank = rankOf(dot->getOperand(side));
  return side == 0 ? otherDimensions(rank, dims.getLhsBatchingDimensions(),
                                     dims.getLhsContractingDimensions())
                   : otherDimensions(rank, dims.getRhsBatchingDimensions(),
                                     dims.getRhsContractingDimensions());
}

Contract describe(DotGeneralOp dot) {
  DotDimensionsAttr dims = dot.getDotDimensionNumbers();
  View lhs = View::ofPart(dot.getLhs(), sizesOf(dot.getLhs()));
  View rhs = viewOfRhs(dot);
  Nest nest{{lhs.start, rhs.start}};
  auto addShared = [&](ArrayRef<int64_t> left, ArrayRef<int64_t> right) {
    for (auto [l, r] : llvm::zip(left, right))
      nest.axes.push_back({lhs.shape[l], {lhs.strides[l], rhs.strides[r]}});
  };
  addShared(dims.getLhsBatchingDimensions(), dims.getRhsBatchingDimensions());
  for (int64_t d : freeDimensions(dot, 0))
    nest.axes.push_back({lhs.shape[d], {.lhs = lhs.strides[d]}});
  for (int64_t d : freeDimensions(dot, 1))
    nest.axes.push_back({rhs.shape[d], {.rhs = rhs.strides[d]}});
  for (auto [axis, stride] :
       llvm::zip(nest.axes, sizesOf(dot).rowMajorStrides()))
    axis.step.out = stride;
  addShared(dims.getLhsContractingDimensions(),
            dims.getRhsContractingDimensions());
  return {lhs.storage,
          rhs.storage,
          {nest},
          {sizeAlong(dot.getRhs(), freeDimensions(dot, 1))}};
}

void formContractions(func::FuncOp function) {
  function.walk(putNarrowWeightOnRight);
  SmallVector<Operation *> products;
  function.walk([&](Operation *op) {
    if (isa<DotGeneralOp, ConvolutionOp>(op))
      products.push_back(op);
  });
  // All contractions are formed before any absorbs its users, since a
  // convolution emits the padding of its input, which the one before it can
  // absorb.
  for (Operation *op : products) {
    auto dot = dyn_cast<DotGeneralOp>(op);
    auto convolution = dyn_cast<ConvolutionOp>(op);
    if (dot ? isLarge(dot) : isLarge(convolution)) {
      Contract contract = dot ? engine::describe(dot) : describe(convolution);
      OpBuilder builder(op);
      Value call =
          contract.emit(builder, op->getLoc(), op->getResult(0).getType());
      op->getResult(0).replaceAllUsesWith(call);
    } else if (convolution) {
      makePaddingExplicit(convolution);
    }
  }
  eraseDeadOps(function);
  absorbUsers(function);
}

} // namespace statelift::engine
