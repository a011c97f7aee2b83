#include "Engine/Rewrite/Views.h"

#include "Engine/Rewrite/NarrowWeights.h"
#include "Engine/Rewrite/Rewriting.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// Returns an empty optional if a dimension of `shape` would not be evenly
/// spaced.
std::optional<View> reshaped(const View &view, const Sizes &shape) {
  View result{view.storage, shape, Sizes::filled(shape.size()), view.start};
  // The part of the current evenly spaced run that no dimension has taken yet.
  Size left = 1;
  Size stride = 1;
  size_t next = view.shape.size();
  for (size_t d = shape.size(); d-- > 0;) {
    std::optional<Size> rest;
    while (!(rest = exactQuotient(left, shape[d]))) {
      if (next == 0)
        return std::nullopt;
      if (view.shape[--next].is(1))
        continue;
      if (left.is(1))
        stride = view.strides[next];
      else if (!view.strides[next].is(stride * left))
        return std::nullopt;
      left *= view.shape[next];
    }
    result.strides[d] = stride;
    stride *= shape[d];
    left = *rest;
  }
  return result;
}

View lookThrough(Value value, const Sizes &shape, bool throughSlices) {
  SmallVector<Operation *> moves;
  for (Operation *op = value.getDefiningOp();
       isa_and_present<ReshapeOp, TransposeOp, ReverseOp>(op) ||
       (throughSlices && isa_and_present<SliceOp>(op));
       op = op->getOperand(0).getDefiningOp())
    moves.push_back(op);
  Value source = moves.empty() ? value : moves.back()->getOperand(0);
  View view = View::plain(source, sizesOf(source));
  auto reshape = [&](Value reached, const Sizes &wanted) {
    view = reshaped(view, wanted).value_or(View::plain(reached, wanted));
  };
  for (Operation *op : llvm::reverse(moves)) {
    if (isa<ReshapeOp>(op))
      continue;
    reshape(op->getOperand(0), sizesOf(op->getOperand(0)));
    if (auto transpose = dyn_cast<TransposeOp>(op)) {
      view.shape = view.shape.pick(transpose.getPermutation());
      view.strides = view.strides.pick(transpose.getPermutation());
      continue;
    }
    if (auto slice = dyn_cast<SliceOp>(op)) {
      view.shape = sizesOf(slice);
      for (auto [stride, first, step, size] :
           llvm::zip(view.strides, slice.getStartIndices(), slice.getStrides(),
                     view.shape)) {
        view.start += first * stride;
        // A step that is never taken may be large enough to overflow.
        stride *= step != 1 && size > 1 ? step : 1;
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

View View::plain(Value value, const Sizes &shape) {
  return {storageOf(value), shape, shape.rowMajorStrides()};
}

View View::of(Value value, const Sizes &shape) {
  return lookThrough(value, shape, /*throughSlices=*/false);
}

View View::ofPart(Value value, const Sizes &shape) {
  View view = lookThrough(value, shape, /*throughSlices=*/true);
  return isWeight(view.storage) || isWidenedWeight(view.storage)
             ? view
             : of(value, shape);
}

View View::padded(OpBuilder &builder, const Sizes &low,
                  const Sizes &high) const {
  if (areZeros(low) && areZeros(high))
    return *this;
  Shape order;
  Sizes before = low;
  Sizes after = high;
  for (int64_t d = 0; d < std::ssize(shape); ++d) {
    if (shape[d] + low[d] + high[d] > 1)
      order.push_back(d);
    if (strides[d] < 0)
      std::swap(before[d], after[d]);
  }
  auto distance = [&](int64_t d) {
    return strides[d] < 0 ? -strides[d] : strides[d];
  };
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    return a < b ? distance(a) >= distance(b) : distance(a) > distance(b);
  });
  Value copy =
      emitPad(builder, emitReshape(builder, storage, shape.pick(order)),
              before.pick(order), after.pick(order), Shape(order.size()));

  View result{copy, shape, strides};
  Sizes sizes = sizesOf(copy);
  for (auto [d, size, stride] :
       llvm::zip(order, sizes, sizes.rowMajorStrides())) {
    result.shape[d] = size;
    result.strides[d] = strides[d] < 0 ? -stride : stride;
    result.start += strides[d] < 0 ? (size - 1) * stride : 0;
  }
  return result;
}

} // namespace statelift::engine
