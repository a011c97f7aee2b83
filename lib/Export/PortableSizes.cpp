// IREE 3.14 compiles only some ops once a size is open. It has no
// dynamic_reshape, dynamic_pad or dynamic_gather, and no dynamic_update_slice
// of an open tensor. It also reshapes the operands of many products, scatters
// and convolutions itself. So these are rewritten with the ops that it has:
// above all a gather of fixed windows, whose indices are computed from iotas.

#include "Dialect/Statelift/Ops.h"
#include "Export/OpenOps.h"
#include "Export/PortableForms.h"

namespace statelift::portable {
namespace {

using namespace hlo;
using namespace lowering;

/// Builds a tensor of a given shape, each element of which is read from `x`.
class Reindexing {
public:
  /// `whole` pairs axes of `x` with axes of the result, both in rising order.
  /// Along these, the result is as `x` is.
  Reindexing(Expr x, Sizes shape, ArrayRef<std::pair<int64_t, int64_t>> whole)
      : x(x), shape(std::move(shape)), indices(x.rank()) {
    for (auto [from, to] : whole)
      if (x.extent(from).isFixed())
        windowAxes.push_back(to);
    indexedAxes = otherDimensions(this->shape.size(), windowAxes);
    for (auto [from, to] : whole)
      if (!x.extent(from).isFixed())
        indices[from] = position(to);
  }

  /// Returns the position of each element along an axis of the result.
  Expr position(int64_t axis) const {
    return x.emitter().iota(indexShape(), placeOf(axis));
  }
  /// Returns `values`, whose axes are `axes` of the result, for each element.
  /// They may have one more axis, of size one.
  Expr spread(const Expr &values, Dims axes) const {
    Shape places;
    for (int64_t axis : axes)
      places.push_back(placeOf(axis));
    places.resize(values.rank(), std::ssize(indexedAxes));
    return broadcastInDim(values, indexShape(), places);
  }
  /// Says where the elements lie along an axis of `x`. A gather clamps this.
  void readAt(int64_t axis, const Expr &index) { indices[axis] = index; }
  /// The same, for several axes at once, by a position in row-major order.
  void readAtFlat(Dims axes, Expr index) {
    for (int64_t axis : llvm::reverse(axes.drop_front())) {
      readAt(axis, index % x.extent(axis));
      index = index / x.extent(axis);
    }
    readAt(axes.front(), index);
  }

  Expr finish() const {
    Shape axes;
    Exprs components;
    Sizes window = x.sizes();
    for (auto [axis, index] : llvm::enumerate(indices))
      if (index) {
        axes.push_back(static_cast<int64_t>(axis));
        components.push_back(index);
        window[axis] = 1;
      }
    auto dims = GatherDimensionsAttr::get(x.value().getContext(), windowAxes,
                                          axes, axes, std::ssize(indexedAxes));
    return x.emitter().make<GatherOp>(
        x.dtype(), {}, x.value(), concat(components, -1).value(), dims, window);
  }

private:
  Sizes indexShape() const { return joinSizes({shape.pick(indexedAxes), 1}); }
  int64_t placeOf(int64_t axis) const {
    return llvm::find(indexedAxes, axis) - indexedAxes.begin();
  }

  Expr x;
  Sizes shape;
  Shape windowAxes, indexedAxes;
  Exprs indices;
};

using AxisPairs = SmallVector<std::pair<int64_t, int64_t>>;

Shape axesFrom(int64_t first, int64_t limit) {
  auto axes = llvm::seq(first, limit);
  return {axes.begin(), axes.end()};
}

Shape axesOfSizeOne(const Sizes &shape) {
  Shape axes;
  for (auto [axis, size] : llvm::enumerate(shape))
    if (size.is(1))
      axes.push_back(static_cast<int64_t>(axis));
  return axes;
}

/// Removes the axes of size one, by a reduction that changes no element.
Expr squeezeAll(const Expr &x) {
  Shape axes = axesOfSizeOne(x.sizes());
  if (axes.empty())
    return x;
  return reduceTogether(
      {x}, {x.emitter().scalar(-0.0, x.dtype())}, axes,
      [](const Exprs &a, const Exprs &b) { return Exprs{add(a[0], b[0])}; })[0];
}

/// Reshapes where neither shape has an axis of size one.
Expr regroup(const Expr &x, const Sizes &shape) {
  if (shape.is(x.sizes()))
    return x;
  // The axes that both shapes start or end with stay as they are.
  AxisPairs whole;
  int64_t first = 0;
  int64_t fromEnd = x.rank();
  int64_t toEnd = std::ssize(shape);
  auto canShrink = [&] { return first + 1 < std::min(fromEnd, toEnd); };
  for (; canShrink() && x.extent(first).is(shape[first]); ++first)
    whole.emplace_back(first, first);
  while (canShrink() && x.extent(fromEnd - 1).is(shape[toEnd - 1]))
    whole.insert(whole.begin() + first, {--fromEnd, --toEnd});

  Reindexing result(x, shape, whole);
  Expr flat = result.position(first);
  for (int64_t axis = first + 1; axis < toEnd; ++axis)
    flat = flat * shape[axis] + result.position(axis);
  result.readAtFlat(axesFrom(first, fromEnd), flat);
  return result.finish();
}

Expr rewrite(Emitter &emit, ReshapeOp op) {
  if (!isOpen(op))
    return {};
  Sizes shape = sizesOf(op);
  Shape axes = otherDimensions(shape.size(), axesOfSizeOne(shape));
  Expr x = squeezeAll(Expr(emit, op.getOperand()));
  // A guard may have made an open size equal to one.
  if (x.rank() == 0)
    return broadcastTo(x, shape);
  return broadcastInDim(regroup(x, shape.pick(axes)), shape, axes);
}

Expr rewrite(Emitter &emit, PadOp op) {
  Sizes low = op.getEdgePaddingLow();
  Sizes high = op.getEdgePaddingHigh();
  Shape open;
  AxisPairs whole;
  for (int64_t axis : llvm::seq(rankOf(op))) {
    if (low[axis].isFixed() && high[axis].isFixed()) {
      whole.emplace_back(axis, axis);
      continue;
    }
    open.push_back(axis);
    // One more element of padding stands for all of it.
    low[axis] = 0;
    high[axis] = 1;
  }
  if (open.empty())
    return {};
  Expr x = pad(Expr(emit, op.getOperand()), Expr(emit, op.getPaddingValue()),
               low, high, op.getInteriorPadding());
  Reindexing result(x, sizesOf(op), whole);
  for (int64_t axis : open) {
    Expr index = result.position(axis) - op.getEdgePaddingLow()[axis];
    Size padding = x.extent(axis) - 1;
    result.readAt(axis, select(index < 0, padding, min(index, padding)));
  }
  return result.finish();
}

Expr rewrite(Emitter &emit, GatherOp op) {
  if (op.getSliceSizes().isFixed())
    return {};
  // The builder's gathers take whole slices, and drop the axes that they index.
  GatherDimensionsAttr dims = op.getDimensionNumbers();
  Expr x(emit, op.getOperand());
  Expr indices(emit, op.getStartIndices());
  AxisPairs whole;
  for (auto [from, to] :
       llvm::zip(otherDimensions(x.rank(), dims.getCollapsedSliceDims()),
                 dims.getOffsetDims()))
    whole.emplace_back(from, to);
  Reindexing result(x, sizesOf(op), whole);
  for (auto [component, axis] : llvm::enumerate(dims.getStartIndexMap()))
    result.readAt(
        axis,
        result.spread(convert(sliceAxis(indices, -1, component, component + 1),
                              DType::Int32),
                      otherDimensions(rankOf(op), dims.getOffsetDims())));
  return result.finish();
}

Expr rewrite(Emitter &emit, DynamicSliceOp op) {
  if (!isOpen(op))
    return {};
  Expr x(emit, op.getOperand());
  Sizes shape = sizesOf(op);
  AxisPairs whole;
  Shape cut;
  for (int64_t axis : llvm::seq(x.rank()))
    if (shape[axis].is(x.extent(axis)))
      whole.emplace_back(axis, axis);
    else
      cut.push_back(axis);
  Reindexing result(x, shape, whole);
  for (int64_t axis : cut)
    result.readAt(axis,
                  result.position(axis) +
                      convert(clampedStart(x, axis, op.getStartIndices()[axis],
                                           shape[axis]),
                              DType::Int32));
  return result.finish();
}

/// Leaves the indices as a matrix, with one index vector to a row.
Expr rewrite(Emitter &emit, ScatterOp op) {
  Expr indices(emit, op.getScatterIndices());
  Expr updates(emit, op.getUpdates());
  if (indices.rank() == 2 || llvm::none_of(op->getOperands(), isOpen))
    return {};
  Size rows = indices.sizes().dropBack().product();
  Sizes window = updates.sizes().dropFront(indices.rank() - 1);
  op.getScatterIndicesMutable().set(
      reshape(indices, {rows, indices.extent(-1)}).value());
  op.getUpdatesMutable().set(
      reshape(updates, joinSizes({rows, window})).value());
  ScatterDimensionsAttr dims = op.getScatterDimensionNumbers();
  op.setScatterDimensionNumbersAttr(ScatterDimensionsAttr::get(
      op.getContext(), axesFrom(1, std::ssize(window) + 1),
      dims.getInsertedWindowDims(), dims.getScatterDimsToOperandDims(), 1));
  return {};
}

Expr rewrite(Emitter &emit, DynamicUpdateSliceOp op) {
  if (llvm::none_of(op->getOperands(), isOpen))
    return {};
  Expr x(emit, op.getOperand());
  Expr update(emit, op.getUpdate());
  int64_t depth = x.rank();
  while (depth > 1 && update.extent(depth - 1).is(x.extent(depth - 1)))
    --depth;
  Sizes rows = update.sizes().takeFront(depth);
  Size count = rows.product();
  Expr position = emit.iota({count, 1}, 0, DType::Int64);
  Exprs components(depth);
  for (int64_t axis : llvm::reverse(llvm::seq(depth))) {
    Size divisor = maxSize(rows[axis], 1);
    components[axis] =
        clampedStart(x, axis, op.getStartIndices()[axis], rows[axis]) +
        position % divisor;
    position = position / divisor;
  }
  return scatter(
      x, concat(components, 1),
      reshape(update, joinSizes({count, update.sizes().dropFront(depth)})),
      replace);
}

/// Leaves a product of matrices, none of whose sides is one.
Expr rewrite(Emitter &emit, DotGeneralOp op) {
  DotDimensionsAttr dims = op.getDotDimensionNumbers();
  int64_t numBatch = std::ssize(dims.getLhsBatchingDimensions());
  auto isPlain = [&](Value x) {
    return rankOf(x) == numBatch + 2 && axesOfSizeOne(sizesOf(x)).empty();
  };
  if (llvm::none_of(op->getOperands(), isOpen) ||
      (dims.getLhsContractingDimensions().size() == 1 &&
       llvm::all_of(op->getOperands(), isPlain)))
    return {};
  auto asMatrices = [&](Value value, Dims batch, Dims contracted) {
    Expr x(emit, value);
    Shape free = otherDimensions(x.rank(), batch, contracted);
    return reshape(
        transpose(x, join({batch, free, contracted})),
        joinSizes({x.sizes().pick(batch), x.sizes().pick(free).product(),
                   x.sizes().pick(contracted).product()}));
  };
  Expr lhs = asMatrices(op.getLhs(), dims.getLhsBatchingDimensions(),
                        dims.getLhsContractingDimensions());
  Expr rhs = asMatrices(op.getRhs(), dims.getRhsBatchingDimensions(),
                        dims.getRhsContractingDimensions());
  if (lhs.extent(-2).is(1) || rhs.extent(-2).is(1) || lhs.extent(-1).is(1))
    return reshape(reduceSum(expandDims(lhs, -2) * expandDims(rhs, -3), -1),
                   sizesOf(op));
  Shape batch = axesFrom(0, numBatch);
  return reshape(dot(lhs, rhs, numBatch + 1, numBatch + 1, batch, batch),
                 sizesOf(op));
}

/// Convolves with no padding and one group, to the given `shape`. IREE takes an
/// open size only as the batch of the result, so where another is open, each
/// window becomes an item of the batch.
Expr convolveWindows(const Expr &x, const Expr &filter, const Sizes &shape,
                     Dims strides, Dims dilations) {
  size_t rank = strides.size();
  Shape ones(rank, 1);
  Sizes zeros = Sizes::filled(rank);
  if (shape.dropFront().isFixed())
    return convolve(x, filter,
                    {strides.vec(), zeros, zeros, ones, dilations.vec()});
  Reindexing windows(x,
                     joinSizes({shape.dropBack().product(),
                                filter.sizes().takeFront(rank), x.extent(-1)}),
                     {{x.rank() - 1, x.rank() - 1}});
  Expr item = windows.position(0);
  for (int64_t axis = x.rank() - 2; axis > 0; --axis) {
    windows.readAt(axis, item % shape[axis] * strides[axis - 1] +
                             windows.position(axis) * dilations[axis - 1]);
    item = item / shape[axis];
  }
  windows.readAt(0, item);
  return reshape(
      convolve(windows.finish(), filter, {ones, zeros, zeros, ones, ones}),
      shape);
}

/// Convolves each channel by itself, as a sum over the taps of the filter.
Expr sumTaps(Expr x, const Expr &filter, const Sizes &shape, Dims strides,
             Dims dilations) {
  // A channel is repeated for each result that it has.
  if (Size multiplier = shape.back() / x.extent(-1); !multiplier.is(1))
    x = take(x, x.emitter().iota(shape.back(), 0) / multiplier, -1);
  Shape window = filter.sizes().dropBack(2).pin();
  Expr taps = reshape(filter, {numElements(window), shape.back()});
  Expr sum;
  for (int64_t tap : llvm::seq(numElements(window))) {
    Sizes starts = Sizes::filled(x.rank());
    Sizes limits = x.sizes();
    for (int64_t d = std::ssize(window) - 1, rest = tap; d >= 0; --d) {
      starts[d + 1] = rest % window[d] * dilations[d];
      limits[d + 1] = starts[d + 1] + (shape[d + 1] - 1) * strides[d] + 1;
      rest /= window[d];
    }
    Expr term = slice(x, starts, limits, join({1, strides, 1})) * at(taps, tap);
    sum = sum ? sum + term : term;
  }
  return sum;
}

Expr rewrite(Emitter &emit, ConvolutionOp op) {
  constexpr int64_t kMaxTaps = 128;
  Sizes shape = sizesOf(op);
  auto groups = static_cast<int64_t>(op.getFeatureGroupCount());
  if (llvm::none_of(op->getOperands(), isOpen) ||
      (groups == 1 && shape.dropFront().isFixed() &&
       op.getPaddingValues().isFixed()))
    return {};
  padBeforehand(emit, op);
  Expr x(emit, op.getLhs());
  Expr filter(emit, op.getRhs());
  if (groups > 1 && x.extent(-1).is(groups) && !isOpen(filter.value()) &&
      !isHalf(x.dtype()) && filter.sizes().dropBack().product() <= kMaxTaps)
    return sumTaps(x, filter, shape, op.getWindowStrides(),
                   op.getRhsDilation());
  Size inputs = filter.extent(-2);
  Size outputs = shape.back() /= groups;
  Exprs results;
  for (int64_t group : llvm::seq(groups))
    results.push_back(convolveWindows(
        sliceAxis(x, -1, group * inputs, (group + 1) * inputs),
        sliceAxis(filter, -1, group * outputs, (group + 1) * outputs), shape,
        op.getWindowStrides(), op.getRhsDilation()));
  return concat(results, -1);
}

/// IREE does arithmetic on sizes on the host, but fails there on unsigned ones.
Expr rewrite(Emitter &emit, ConvertOp op) {
  if (op.getOperand().getDefiningOp<SizesOp>() &&
      kindOf(dtypeOf(op)) == Kind::Unsigned)
    op.getOperandMutable().set(
        OptimizationBarrierOp::create(emit.builder, emit.loc, op.getOperand()));
  return {};
}

/// IREE reshapes the result of a gather that indexes only the first axis, so
/// the operand gets another axis ahead of that.
void indexSecondAxis(Emitter &emit, GatherOp op) {
  GatherDimensionsAttr dims = op.getDimensionNumbers();
  if (!isOpen(op) || !dims.getStartIndexMap().equals(0))
    return;
  emit.builder.setInsertionPoint(op);
  Expr x(emit, op.getOperand());
  op.getOperandMutable().set(broadcastTo(x, joinSizes({1, x.sizes()})).value());
  op.setSliceSizes(joinSizes({1, op.getSliceSizes()}));
  op.setDimensionNumbersAttr(
      GatherDimensionsAttr::get(op.getContext(), dims.getOffsetDims(), {0, 1},
                                1, dims.getIndexVectorDim()));
}

/// Rewrites all ops of each kind in turn. A rewrite may emit the later kinds.
template <typename... Ops>
void rewriteInTurn(Emitter &emit, func::FuncOp function) {
  auto rewriteAll = [&]<typename Op>() {
    SmallVector<Op> ops;
    function.walk([&](Op op) { ops.push_back(op); });
    for (Op op : ops) {
      emit.builder.setInsertionPoint(op);
      if (Expr replacement = rewrite(emit, op)) {
        op.getResult().replaceAllUsesWith(replacement.value());
        op.erase();
      }
    }
  };
  (rewriteAll.template operator()<Ops>(), ...);
}

} // namespace

void avoidDynamicOps(Emitter &emit, func::FuncOp function) {
  rewriteInTurn<ConvolutionOp, DotGeneralOp, DynamicSliceOp,
                DynamicUpdateSliceOp, ScatterOp, GatherOp, PadOp, ReshapeOp,
                ConvertOp>(emit, function);
  function.walk([&](GatherOp op) { indexSecondAxis(emit, op); });
}

} // namespace statelift::portable
