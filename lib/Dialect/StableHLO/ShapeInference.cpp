// What each op requires of its operands, and the shape that it gives.

#include "Base/Fail.h"
#include "Base/Limits.h"
#include "Dialect/StableHLO/Ops.h"
#include "IR/Attributes.h"

namespace statelift::hlo {
namespace {

void requireSameDType(ValueRange values) {
  for (Value value : values)
    require(dtypeOf(value) == dtypeOf(values.front()), ErrorKind::Unsupported,
            "the dtypes ", dtypeOf(values.front()), " and ", dtypeOf(value),
            " differ");
}

void requireSameShape(ValueRange values) {
  for (Value value : values)
    require(sizesOf(value) == sizesOf(values.front()), "the shapes ",
            sizesOf(values.front()), " and ", sizesOf(value), " differ");
}

void requireDimensions(ArrayRef<int64_t> dims, size_t rank) {
  require(otherDimensions(rank, dims).size() + dims.size() == rank, dims,
          " are not distinct dimensions of a tensor of rank ", rank);
}

void requireOneEach(const Sizes &items, Value operand) {
  require(items.size() == sizesOf(operand).size(), items,
          " does not have an entry for each dimension of ", sizesOf(operand));
}

void requireWindow(const Sizes &sizes, Value operand) {
  requireOneEach(sizes, operand);
  for (auto [size, limit] : llvm::zip(sizes, sizesOf(operand)))
    require(0 <= size && size <= limit, "a slice of shape ", sizes,
            " does not fit in a tensor of shape ", sizesOf(operand));
}

void requireStarts(ValueRange starts, Value operand) {
  require(starts.size() == sizesOf(operand).size(),
          "there is not one start for each dimension of ", sizesOf(operand));
  requireSameDType(starts);
  for (Value start : starts)
    require(sizesOf(start).empty() && isInteger(dtypeOf(start)),
            "a start index is not an integer scalar");
}

/// Returns the shape of a gather's result or of a scatter's updates: for each
/// index vector, one window of `operand` without its `dropped` dimensions.
Sizes windowsShape(Value operand, Value indices, int64_t vectorDim,
                   ArrayRef<int64_t> indexedDims, const Sizes &window,
                   ArrayRef<int64_t> dropped, ArrayRef<int64_t> windowDims) {
  Sizes batch = sizesOf(indices);
  require(isInteger(dtypeOf(indices)), "the indices are not integers");
  require(!batch.empty() && vectorDim + 1 == std::ssize(batch) &&
              batch.back() == std::ssize(indexedDims),
          "the last dimension of the indices does not hold index vectors");
  requireWindow(window, operand);
  requireDimensions(indexedDims, window.size());
  requireDimensions(dropped, window.size());
  require(llvm::all_of(dropped, [&](int64_t d) { return window[d] == 1; }),
          "a dropped dimension of the window is not of size one");

  Sizes kept = window.pick(otherDimensions(window.size(), dropped));
  Sizes shape = Sizes::filled(batch.size() - 1 + kept.size());
  requireDimensions(windowDims, shape.size());
  require(windowDims.size() == kept.size() && llvm::is_sorted(windowDims),
          windowDims, " does not place a window of shape ", kept);
  for (auto [d, size] : llvm::zip(windowDims, kept))
    shape[d] = size;
  for (auto [d, size] :
       llvm::zip(otherDimensions(shape.size(), windowDims), batch))
    shape[d] = size;
  return shape;
}

/// Returns the shape that the inputs of a reduction share.
template <typename Op>
Sizes reducedShape(Op op) {
  require(op.getNumResults() != 0 &&
              op.getNumOperands() == 2 * op.getNumResults(),
          "each result needs an input and an initial value");
  requireSameShape(op.getInputs());
  for (auto [input, init] : llvm::zip(op.getInputs(), op.getInitValues())) {
    requireSameDType({input, init});
    require(sizesOf(init).empty(), "an initial value is not a scalar");
  }
  return sizesOf(op.getInputs().front());
}

Size numWindows(Size size, Size window, int64_t stride) {
  require(window > 0 && stride > 0, "a window or a stride is not positive");
  require(stride <= INT32_MAX, "the stride ", stride, " is out of range");
  return size < window ? 0 : floorDiv(size - window, stride) + 1;
}

/// Throws unless each result has the dtype that the operands imply.
void requireResultDTypes(Operation *op) {
  if (isa<ConvertOp, BitcastOp, IotaOp>(op))
    return;
  for (OpResult result : op->getResults()) {
    Value source = op->getOperand(result.getResultNumber() + isa<SelectOp>(op));
    DType dtype = isa<CompareOp>(op)        ? DType::Bool
                  : isa<RealOp, ImagOp>(op) ? partOf(dtypeOf(source))
                  : isa<ComplexOp>(op)      ? complexOf(dtypeOf(source))
                                            : dtypeOf(source);
    require(dtypeOf(result) == dtype, "must give ", dtype);
  }
}

bool isStatic(Type type) { return cast<TensorType>(type).hasStaticShape(); }

} // namespace

Shape otherDimensions(size_t rank, ArrayRef<int64_t> first,
                      ArrayRef<int64_t> second) {
  Shape others;
  for (int64_t d = 0; std::cmp_less(d, rank); ++d)
    if (!llvm::is_contained(first, d) && !llvm::is_contained(second, d))
      others.push_back(d);
  return others;
}

Size dilated(Size size, int64_t dilation) {
  require(dilation > 0, "a dilation is not positive");
  require(dilation <= INT32_MAX, "the dilation or stride ", dilation,
          " is out of range");
  return size == 0 ? 0 : Sizes{size - 1, dilation}.product() + 1;
}

Shape pick(ArrayRef<int64_t> items, ArrayRef<int64_t> positions) {
  Shape picked;
  for (int64_t position : positions)
    picked.push_back(items[position]);
  return picked;
}

LogicalResult verifyShape(Operation *op) {
  // Until tf ops are lowered, shapes may be open.
  if (!llvm::all_of(op->getOperandTypes(), isStatic) ||
      !llvm::all_of(op->getResultTypes(), isStatic))
    return success();
  try {
    Sizes shape = cast<ShapedOp>(op).inferShape();
    for (Value result : op->getResults())
      require(sizesOf(result) == shape, "must give the shape ", shape);
    requireResultDTypes(op);
  } catch (const Error &error) {
    return op->emitOpError(error.what());
  }
  return success();
}

Sizes inferElementwise(Operation *op, Function function, StringRef kinds) {
  ValueRange data = op->getOperands().drop_front(function == Function::Select);
  requireSameShape(op->getOperands());
  requireSameDType(data);
  auto requireKind = [&](Value value) {
    require(kinds.contains(static_cast<char>(kindOf(dtypeOf(value)))),
            ErrorKind::Unsupported, op->getName().stripDialect(),
            " is not supported for ", dtypeOf(value));
  };
  requireKind(data[0]);
  Value result = op->getResult(0);
  if (function == Function::Convert || function == Function::Bitcast)
    requireKind(result);
  require(function != Function::Bitcast ||
              sizeOf(dtypeOf(result)) == sizeOf(dtypeOf(data[0])),
          ErrorKind::Unsupported,
          "a bitcast between dtypes of different sizes is not supported");
  return sizesOf(data[0]);
}

Sizes RealOp::inferShape() { return sizesOf(getOperand()); }
Sizes ImagOp::inferShape() { return sizesOf(getOperand()); }

Sizes ComplexOp::inferShape() {
  requireSameShape(getOperands());
  requireSameDType(getOperands());
  return sizesOf(getLhs());
}

Sizes IotaOp::inferShape() {
  requireDimensions(static_cast<int64_t>(getIotaDimension()),
                    sizesOf(getResult()).size());
  return sizesOf(getResult());
}

Sizes BroadcastOp::inferShape() {
  Sizes from = sizesOf(getOperand());
  Sizes to = sizesOf(getResult());
  requireOneEach(getBroadcastDimensions(), getOperand());
  requireDimensions(getBroadcastDimensions(), to.size());
  for (auto [size, d] : llvm::zip(from, getBroadcastDimensions()))
    require(size.is(1) || size == to[d] || size == 1, "the shape ", from,
            " does not broadcast to ", to);
  return to;
}

Sizes ReshapeOp::inferShape() {
  require(countOf(getOperand()) == countOf(getResult()), "a tensor of shape ",
          sizesOf(getOperand()), " cannot be reshaped to ",
          sizesOf(getResult()));
  return sizesOf(getResult());
}

Sizes TransposeOp::inferShape() {
  requireOneEach(getPermutation(), getOperand());
  requireDimensions(getPermutation(), getPermutation().size());
  return sizesOf(getOperand()).pick(getPermutation());
}

Sizes ReverseOp::inferShape() {
  requireDimensions(getDimensions(), sizesOf(getOperand()).size());
  return sizesOf(getOperand());
}

Sizes SliceOp::inferShape() {
  requireOneEach(getStartIndices(), getOperand());
  requireOneEach(getLimitIndices(), getOperand());
  requireOneEach(getStrides(), getOperand());
  Sizes shape;
  for (auto [start, limit, stride, size] :
       llvm::zip(getStartIndices(), getLimitIndices(), getStrides(),
                 sizesOf(getOperand()))) {
    require(0 <= start && start <= limit && limit <= size && stride > 0 &&
                stride <= kMaxElements,
            "the slice from ", getStartIndices(), " to ", getLimitIndices(),
            " does not fit in a tensor of shape ", sizesOf(getOperand()));
    shape.push_back(ceilDiv(limit - start, stride));
  }
  return shape;
}

Sizes DynamicSliceOp::inferShape() {
  requireStarts(getStartIndices(), getOperand());
  requireWindow(getSliceSizes(), getOperand());
  return getSliceSizes();
}

Sizes DynamicUpdateSliceOp::inferShape() {
  requireSameDType({getOperand(), getUpdate()});
  requireStarts(getStartIndices(), getOperand());
  requireWindow(sizesOf(getUpdate()), getOperand());
  return sizesOf(getOperand());
}

Sizes ConcatenateOp::inferShape() {
  require(!getInputs().empty(), "there is nothing to concatenate");
  requireSameDType(getInputs());
  Sizes first = sizesOf(getInputs().front());
  auto axis = static_cast<int64_t>(getDimension());
  requireDimensions(axis, first.size());
  Shape others = otherDimensions(first.size(), axis);
  Sizes shape = first;
  shape[axis] = 0;
  for (Value input : getInputs()) {
    Sizes part = sizesOf(input);
    require(part.size() == first.size() &&
                part.pick(others) == first.pick(others),
            "the shapes ", first, " and ", part,
            " cannot be joined along axis ", axis);
    shape[axis] += part[axis];
  }
  return shape;
}

Sizes PadOp::inferShape() {
  Value operand = getOperand();
  requireSameDType(getOperands());
  require(sizesOf(getPaddingValue()).empty(), "the padding is not a scalar");
  for (const Sizes &widths : {getEdgePaddingLow(), getEdgePaddingHigh(),
                              Sizes(getInteriorPadding())}) {
    requireOneEach(widths, operand);
    for (Size width : widths)
      require(0 <= width && width <= kMaxElements, "the padding ", widths,
              " is out of range");
  }
  Sizes shape;
  for (auto [size, low, high, interior] :
       llvm::zip(sizesOf(operand), getEdgePaddingLow(), getEdgePaddingHigh(),
                 getInteriorPadding()))
    shape.push_back(low + size + high +
                    Sizes{maxSize(size - 1, 0), interior}.product());
  return shape;
}

Sizes GatherOp::inferShape() {
  GatherDimensionsAttr dims = getDimensionNumbers();
  return windowsShape(getOperand(), getStartIndices(), dims.getIndexVectorDim(),
                      dims.getStartIndexMap(), getSliceSizes(),
                      dims.getCollapsedSliceDims(), dims.getOffsetDims());
}

Sizes ScatterOp::getWindow() {
  ScatterDimensionsAttr dims = getScatterDimensionNumbers();
  Sizes window = Sizes::filled(rankOf(getOperand()), 1);
  for (auto [d, from] :
       llvm::zip(otherDimensions(window.size(), dims.getInsertedWindowDims()),
                 dims.getUpdateWindowDims()))
    window[d] = sizesOf(getUpdates())[from];
  return window;
}

Sizes ScatterOp::inferShape() {
  Value operand = getOperand();
  ScatterDimensionsAttr dims = getScatterDimensionNumbers();
  Sizes updates = sizesOf(getUpdates());
  requireSameDType({operand, getUpdates()});
  requireDimensions(dims.getUpdateWindowDims(), updates.size());
  Sizes expected =
      windowsShape(operand, getScatterIndices(), dims.getIndexVectorDim(),
                   dims.getScatterDimsToOperandDims(), getWindow(),
                   dims.getInsertedWindowDims(), dims.getUpdateWindowDims());
  require(updates == expected, "the updates have shape ", updates, ", not ",
          expected);
  return sizesOf(operand);
}

Sizes ReduceWindowOp::inferShape() {
  Sizes shape = reducedShape(*this);
  requireOneEach(getWindowDimensions(), getInputs().front());
  requireOneEach(getWindowStrides(), getInputs().front());
  for (auto [size, window, stride] :
       llvm::zip(shape, getWindowDimensions(), getWindowStrides()))
    size = numWindows(size, window, stride);
  return shape;
}

Sizes SortOp::inferShape() {
  require(getNumResults() != 0 && getNumResults() == getNumOperands(),
          "each input needs a result");
  requireSameShape(getInputs());
  Value keys = getInputs().front();
  require(isSigned(dtypeOf(keys)) &&
              getDimension() + 1 == sizesOf(keys).size() &&
              !sizesOf(keys).empty(),
          ErrorKind::Unsupported,
          "only signed integers can be sorted, along their last dimension");
  return sizesOf(keys);
}

Sizes FftOp::inferShape() {
  require(getFftLength().size() == 1 &&
              Sizes(getFftLength()) == sizesOf(getOperand()).takeBack(1),
          ErrorKind::Unsupported,
          "only the whole last dimension can be transformed");
  return sizesOf(getOperand());
}

Sizes ConvolutionOp::inferShape() {
  requireSameDType(getOperands());
  require(isFloat(dtypeOf(getLhs())) || isInteger(dtypeOf(getLhs())),
          ErrorKind::Unsupported, "convolutions are not supported for ",
          dtypeOf(getLhs()));
  Sizes input = sizesOf(getLhs());
  Sizes filter = sizesOf(getRhs());
  size_t rank = getDimensionNumbers().getSpatialRank();
  // This is checked before the values are read, since a splat constant may
  // claim any size.
  Shape widths{static_cast<int64_t>(rank), 2};
  require(getPadding().getType().getShape().equals(widths),
          "the padding must have the shape ", widths);
  Sizes padding = getPaddingValues();
  auto groups = static_cast<int64_t>(getFeatureGroupCount());
  require(
      llvm::all_equal({rank, input.size() - 2, filter.size() - 2,
                       getWindowStrides().size(), getLhsDilation().size(),
                       getRhsDilation().size()}) &&
          groups > 0 && input.back() == Sizes{filter[rank], groups}.product() &&
          filter.back() % groups == 0,
      "a filter of shape ", filter, " does not fit an input of shape ", input);
  Sizes shape{input.front()};
  for (size_t d = 0; d < rank; ++d) {
    // The product refuses a negative width.
    Size padded = Sizes(padding[2 * d]).product() +
                  Sizes(padding[2 * d + 1]).product() +
                  dilated(input[d + 1], getLhsDilation()[d]);
    shape.push_back(numWindows(padded, dilated(filter[d], getRhsDilation()[d]),
                               getWindowStrides()[d]));
  }
  shape.push_back(filter.back());
  return shape;
}

Sizes ReduceOp::inferShape() {
  Sizes shape = reducedShape(*this);
  requireDimensions(getDimensions(), shape.size());
  return shape.pick(otherDimensions(shape.size(), getDimensions()));
}

Sizes DotGeneralOp::inferShape() {
  requireSameDType(getOperands());
  require(isFloat(dtypeOf(getLhs())) || isInteger(dtypeOf(getLhs())),
          ErrorKind::Unsupported, "products are not supported for ",
          dtypeOf(getLhs()));
  Sizes lhs = sizesOf(getLhs());
  Sizes rhs = sizesOf(getRhs());
  DotDimensionsAttr dims = getDotDimensionNumbers();
  auto lhsPaired = llvm::to_vector(llvm::concat<const int64_t>(
      dims.getLhsBatchingDimensions(), dims.getLhsContractingDimensions()));
  auto rhsPaired = llvm::to_vector(llvm::concat<const int64_t>(
      dims.getRhsBatchingDimensions(), dims.getRhsContractingDimensions()));
  requireDimensions(lhsPaired, lhs.size());
  requireDimensions(rhsPaired, rhs.size());
  require(dims.getLhsBatchingDimensions().size() ==
                  dims.getRhsBatchingDimensions().size() &&
              lhs.pick(lhsPaired) == rhs.pick(rhsPaired),
          "the shapes ", lhs, " and ", rhs, " cannot be multiplied");

  Sizes shape = lhs.pick(dims.getLhsBatchingDimensions());
  llvm::append_range(shape, lhs.pick(otherDimensions(lhs.size(), lhsPaired)));
  llvm::append_range(shape, rhs.pick(otherDimensions(rhs.size(), rhsPaired)));
  return shape;
}

} // namespace statelift::hlo
