// Moving elements by indices that are known when compiling.

#include "Base/Limits.h"
#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

/// Emits an op that takes a tensor and attributes, for each part of `x`.
template <typename Op, typename... Attributes>
Expr move(const Expr &x, const Sizes &shape, Attributes... attributes) {
  return mapParts(x, [&](Expr part) {
    return x.emitter().make<Op>(part.dtype(), shape, part.value(),
                                attributes...);
  });
}

/// If `x` is a concatenation and the slice lies within one of its operands,
/// returns the slice of that operand, and otherwise null. This keeps the known
/// sizes of a partly known shape constant.
Expr sliceOfPart(const Expr &x, Size start, Size limit) {
  auto whole = x.value().getDefiningOp<ConcatenateOp>();
  for (Value part : whole ? ValueRange(whole.getInputs()) : ValueRange()) {
    if (start.isSurelyAtLeast(0) && limit.isSurelyAtLeast(start + 1) &&
        countOf(part).isSurelyAtLeast(limit))
      return slice(Expr(x.emitter(), part), start, limit);
    start -= countOf(part);
    limit -= countOf(part);
  }
  return {};
}

Sizes along(const Expr &x, int64_t axis, Size value, Sizes others) {
  others[x.axis(axis)] = value;
  return others;
}

/// Returns the non-negative position at which a new axis is inserted.
int64_t newAxis(const Expr &x, int64_t axis) {
  require(-x.rank() - 1 <= axis && axis <= x.rank(),
          "an axis cannot be added at ", axis, " to the shape ", x.sizes());
  return axis < 0 ? axis + x.rank() + 1 : axis;
}

} // namespace

Shape allAxes(const Expr &x) { return otherDimensions(x.rank(), {}); }

Shape inversePermutation(Dims permutation) {
  Shape inverse(permutation.size());
  for (auto [index, axis] : llvm::enumerate(permutation))
    inverse[axis] = static_cast<int64_t>(index);
  return inverse;
}

Shape join(std::initializer_list<Dims> lists) {
  Shape joined;
  for (Dims list : lists)
    llvm::append_range(joined, list);
  return joined;
}

Expr reshape(Expr x, const Sizes &shape) {
  return mapParts(x, [&](Expr part) {
    if (auto earlier = part.value().getDefiningOp<ReshapeOp>();
        earlier && shape.product() == part.count())
      part = Expr(x.emitter(), earlier.getOperand());
    return shape.is(part.sizes()) ? part : move<ReshapeOp>(part, shape);
  });
}

Expr flatten(Expr x) { return reshape(x, x.count()); }

Expr expandDims(Expr x, int64_t axis) {
  Sizes shape = x.sizes();
  shape.insert(shape.begin() + newAxis(x, axis), 1);
  return reshape(x, shape);
}

Expr squeeze(Expr x, int64_t axis) {
  require(x.extent(axis) == 1, "axis ", axis, " of the shape ", x.sizes(),
          " is not of size one");
  return reshape(x, x.sizes().pick(otherDimensions(x.rank(), x.axis(axis))));
}

Expr broadcastInDim(Expr x, const Sizes &shape, Dims axes) {
  if (shape.is(x.sizes()) && axes.equals(allAxes(x)))
    return x;
  return move<BroadcastOp>(x, shape, axes);
}

Expr broadcastTo(Expr x, const Sizes &shape) {
  require(x.rank() <= std::ssize(shape), "the shape ", x.sizes(),
          " does not broadcast to ", shape);
  return broadcastInDim(
      x, shape, Dims(otherDimensions(shape.size(), {})).take_back(x.rank()));
}

Expr transpose(Expr x, Dims permutation) {
  return permutation.equals(allAxes(x)) ? x
                                        : move<TransposeOp>(x, {}, permutation);
}

Expr moveAxis(Expr x, int64_t from, int64_t to) {
  Shape order = otherDimensions(x.rank(), x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

Expr reverse(Expr x, Dims axes) {
  return axes.empty() ? x : move<ReverseOp>(x, {}, axes);
}

Expr slice(Expr x, const Sizes &starts, const Sizes &limits, Dims strides) {
  Shape ones(x.rank(), 1);
  if (strides.empty() || strides.equals(ones)) {
    strides = ones;
    if (starts.is(Sizes::filled(x.rank())) && limits.is(x.sizes()))
      return x;
    if (x.rank() == 1 && starts.size() == 1 && limits.size() == 1 &&
        !isComplex(x.dtype()))
      if (Expr part = sliceOfPart(x, starts[0], limits[0]))
        return part;
  }
  return move<SliceOp>(x, {}, starts, limits, strides);
}

Expr sliceAxis(Expr x, int64_t axis, Size start, Size limit) {
  return slice(x, along(x, axis, start, Sizes::filled(x.rank())),
               along(x, axis, limit, x.sizes()));
}

Expr at(Expr x, Size index, int64_t axis) {
  return squeeze(sliceAxis(x, axis, index, index + 1), axis);
}

Expr concat(const Exprs &items, int64_t axis) {
  require(!items.empty(), "there is nothing to concatenate");
  const Expr &first = items.front();
  auto dimension = static_cast<uint64_t>(first.axis(axis));
  if (items.size() == 1)
    return first;
  auto joinParts = [&](Expr (*part)(Expr)) {
    auto values =
        llvm::map_to_vector(items, [&](Expr x) { return part(x).value(); });
    return first.emitter().make<ConcatenateOp>(partOf(first.dtype()), {},
                                               values, dimension);
  };
  return isComplex(first.dtype()) ? complex(joinParts(real), joinParts(imag))
                                  : joinParts(real);
}

Expr stack(const Exprs &items, int64_t axis) {
  Exprs expanded;
  for (const Expr &item : items)
    expanded.push_back(expandDims(item, axis));
  return concat(expanded, axis);
}

Expr pad(Expr x, Term value, const Sizes &low, const Sizes &high,
         Dims interior) {
  for (Size width : joinSizes({low, high}))
    require(-kMaxElements <= width && width <= kMaxElements, "the padding ",
            width, " is out of range");
  Shape zeros(x.rank());
  auto positive = [](const Sizes &widths, int64_t sign) {
    Sizes kept;
    for (Size width : widths)
      kept.push_back(maxSize(sign * width, 0));
    return kept;
  };
  interior = interior.empty() ? Dims(zeros) : interior;
  if (!positive(low, 1).is(zeros) || !positive(high, 1).is(zeros) ||
      !interior.equals(zeros)) {
    Expr filler = value.toExpr(x.emitter(), x.dtype());
    x = mapParts(x, filler, [&](Expr part, Expr with) {
      return x.emitter().make<PadOp>(part.dtype(), {}, part.value(),
                                     with.value(), positive(low, 1),
                                     positive(high, 1), interior);
    });
  }
  Sizes limits = x.sizes();
  for (auto [limit, cut] : llvm::zip(limits, positive(high, -1)))
    limit -= cut;
  return slice(x, positive(low, -1), limits);
}

Expr padAxis(Expr x, Term value, int64_t axis, Size low, Size high) {
  Sizes zeros = Sizes::filled(x.rank());
  return pad(x, value, along(x, axis, low, zeros), along(x, axis, high, zeros));
}

} // namespace statelift::lowering
