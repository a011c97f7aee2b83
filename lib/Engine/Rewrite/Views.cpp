#include "Engine/Rewrite/Views.h"

#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Returns an empty optional if a dimension of `shape` would not be evenly
/// spaced.
std::optional<View> reshaped(const View &view, ArrayRef<int64_t> shape) {
  View result{view.storage, shape, Shape(shape.size()), view.start};
  // The part of the current evenly spaced run that no dimension has taken yet.
  int64_t left = 1;
  int64_t stride = 1;
  size_t next = view.shape.size();
  for (size_t d = shape.size(); d-- > 0;) {
    while (left % shape[d] != 0) {
      if (view.shape[--next] == 1)
        continue;
      if (left == 1)
        stride = view.strides[next];
      else if (view.strides[next] != stride * left)
        return std::nullopt;
      left *= view.shape[next];
    }
    result.strides[d] = stride;
    stride *= shape[d];
    left /= shape[d];
  }
  return result;
}

View lookThrough(Value value, ArrayRef<int64_t> shape, bool throughSlices) {
  SmallVector<Operation *> moves;
  for (Operation *op = value.getDefiningOp();
       isa_and_present<ReshapeOp, TransposeOp, ReverseOp>(op) ||
       (throughSlices && isa_and_present<SliceOp>(op));
       op = op->getOperand(0).getDefiningOp())
    moves.push_back(op);
  Value source = moves.empty() ? value : moves.back()->getOperand(0);
  View view = View::plain(source, shapeOf(source));
  auto reshape = [&](Value reached, ArrayRef<int64_t> wanted) {
    view = reshaped(view, wanted).value_or(View::plain(reached, wanted));
  };
  for (Operation *op : llvm::reverse(moves)) {
    if (isa<ReshapeOp>(op))
      continue;
    reshape(op->getOperand(0), shapeOf(op->getOperand(0)));
    if (auto transpose = dyn_cast<TransposeOp>(op)) {
      view.shape = pick(view.shape, transpose.getPermutation());
      view.strides = pick(view.strides, transpose.getPermutation());
      continue;
    }
    if (auto slice = dyn_cast<SliceOp>(op)) {
      view.shape = shapeOf(slice);
      for (auto [stride, first, step, size] :
           llvm::zip(view.strides, slice.getStartIndices().pin(),
                     slice.getStrides(), view.shape)) {
        view.start += first * stride;
        // A step that is never taken may be large enough to overflow.
        stride *= size > 1 ? step : 1;
      }
      continue;
    }
    for (int64_t d : cast<ReverseOp>(op).getDimensions()) {
      view.start += (view.shape[d] - 1) * view.strides[d];
      view.strides[d] *= -1;
    }
  }
  reshape(value, shape);
  return view;
}

} // namespace

View View::plain(Value value, ArrayRef<int64_t> shape) {
  return {storageOf(value), shape, rowMajorStrides(shape)};
}

View View::of(Value value, ArrayRef<int64_t> shape) {
  return lookThrough(value, shape, /*throughSlices=*/false);
}

View View::ofPart(Value value, ArrayRef<int64_t> shape) {
  View view = lookThrough(value, shape, /*throughSlices=*/true);
  return isWeight(view.storage) ? view : of(value, shape);
}

View View::padded(OpBuilder &builder, ArrayRef<int64_t> low,
                  ArrayRef<int64_t> high) const {
  if (llvm::all_of(llvm::concat<const int64_t>(low, high), std::logical_not()))
    return *this;
  Shape order;
  Shape before = low;
  Shape after = high;
  for (int64_t d = 0; d < std::ssize(shape); ++d) {
    if (shape[d] + low[d] + high[d] > 1)
      order.push_back(d);
    if (strides[d] < 0)
      std::swap(before[d], after[d]);
  }
  std::ranges::sort(order, {}, [&](int64_t d) {
    return std::pair(-std::abs(strides[d]), d);
  });
  Value copy =
      emitPad(builder, emitReshape(builder, storage, pick(shape, order)),
              pick(before, order), pick(after, order), Shape(order.size()));

  View result{copy, shape, strides};
  for (auto [d, size, stride] :
       llvm::zip(order, shapeOf(copy), rowMajorStrides(shapeOf(copy)))) {
    result.shape[d] = size;
    result.strides[d] = strides[d] < 0 ? -stride : stride;
    result.start += strides[d] < 0 ? (size - 1) * stride : 0;
  }
  return result;
}

} // namespace statelift::engine
