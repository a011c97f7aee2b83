// Combining elements: reductions, scans and sorts.

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

/// Returns `axes` sorted, non-negative and without repeats.
Shape normalized(const Expr &x, Dims axes) {
  return otherDimensions(x.rank(), otherDimensions(x.rank(), x.axes(axes)));
}

Expr reduceOne(const Expr &x, Dims axes, KeepDims keep, double neutral,
               Combiner combine) {
  Shape reduced = normalized(x, axes);
  Expr result = reduceTogether({x}, {x.emitter().scalar(neutral, x.dtype())},
                               reduced, [&](const Exprs &a, const Exprs &b) {
                                 return Exprs{combine(a[0], b[0])};
                               })[0];
  Sizes shape = x.sizes();
  for (int64_t axis : reduced)
    shape[axis] = 1;
  return keep ? reshape(result, shape) : result;
}

/// Returns a number that converts to the least or the greatest value of
/// `dtype`.
double extreme(DType dtype, bool greatest) {
  if (dtype == DType::Bool)
    return greatest;
  return greatest ? kInfinity : -kInfinity;
}

template <typename Op, typename... Attributes>
Exprs emitReduction(const Exprs &inputs, const Exprs &initial, Reducer combine,
                    Attributes... attributes) {
  Emitter &emit = inputs[0].emitter();
  SmallVector<Value> starts = parts(initial);
  auto op = Op::create(emit.builder, emit.loc, ValueRange(starts).getTypes(),
                       parts(inputs), starts, attributes...);
  Exprs both = initial;
  llvm::append_range(both, initial);
  emit.fill(op.getBody(), both, [&](const Exprs &arguments) {
    auto middle = arguments.begin() + std::ssize(inputs);
    return combine(Exprs(arguments.begin(), middle),
                   Exprs(middle, arguments.end()));
  });
  return emit.regroup(parts(emit.finish(op)), inputs);
}

/// Maps `x` to signed integers that sort in the same order.
Expr sortKeys(Expr x) {
  if (x.dtype() == DType::Bool)
    return convert(x, DType::Int8);
  DType dtype = *findDType(Kind::Signed, sizeOf(x.dtype()));
  Expr bits = bitcast(x, dtype);
  Expr greatest = like(bits, kInfinity);
  if (!isFloat(x.dtype()))
    return isSigned(x.dtype()) ? x : bits ^ ~greatest;
  // A denormal number compares equal to zero.
  return select(isNan(x), greatest,
                select(x == 0, 0, select(bits < 0, -(bits & greatest), bits)));
}

/// Does what `scan` does, in a loop, since the number of rounds is open.
Expr scanInLoop(const Expr &x, int64_t axis, Combiner combine) {
  Emitter &emit = x.emitter();
  Size size = x.extent(axis);
  auto round = [&](const Exprs &state) {
    Expr totals = state[0];
    Expr reach = state[1];
    Exprs starts(axis, like(reach, 0));
    starts.push_back(size - reach);
    Expr earlier =
        dynamicSlice(concat({totals, totals}, axis), starts, x.sizes());
    return Exprs{select(emit.iota(x.sizes(), axis, DType::Int64) >= reach,
                        combine(earlier, totals), totals),
                 2 * reach};
  };
  return emit.iterate(
      {x, emit.scalar(1.0, DType::Int64)},
      [&](const Exprs &state) { return state[1] < size; }, round)[0];
}

} // namespace

Exprs reduceTogether(const Exprs &inputs, const Exprs &initial, Dims axes,
                     Reducer combine) {
  return axes.empty() ? inputs
                      : emitReduction<ReduceOp>(inputs, initial, combine, axes);
}

Exprs reduceWindows(const Exprs &inputs, const Exprs &initial, Dims window,
                    Dims strides, Reducer combine) {
  return emitReduction<ReduceWindowOp>(inputs, initial, combine, window,
                                       strides);
}

Expr reduceSum(Expr x, Dims axes, KeepDims keep) {
  return mapParts(x, [&](Expr part) {
    return reduceOne(part, axes, keep, 0, [](Expr a, Expr b) { return a + b; });
  });
}

Expr reduceMean(Expr x, Dims axes, KeepDims keep) {
  Size count = x.sizes().pick(normalized(x, axes)).product();
  if (!isInteger(x.dtype()))
    return mapParts(reduceSum(x, axes, keep),
                    [&](Expr sum) { return sum / count; });
  // The sum is taken in 64 bits, since it may overflow a dtype that the mean
  // fits.
  Expr wide = convert(x, isSigned(x.dtype()) ? DType::Int64 : DType::UInt64);
  return convert(reduceSum(wide, axes, keep) / maxSize(count, 1), x.dtype());
}

Expr reduceProduct(Expr x, Dims axes, KeepDims keep) {
  return reduceOne(x, axes, keep, 1, [](Expr a, Expr b) { return a * b; });
}

Expr reduceMax(Expr x, Dims axes, KeepDims keep) {
  return reduceOne(x, axes, keep, extreme(x.dtype(), false),
                   [](Expr a, Expr b) { return max(a, b); });
}

Expr reduceMin(Expr x, Dims axes, KeepDims keep) {
  return reduceOne(x, axes, keep, extreme(x.dtype(), true),
                   [](Expr a, Expr b) { return min(a, b); });
}

Exprs preferFirst(const Exprs &a, const Exprs &b, bool largest) {
  Expr wins =
      (largest ? a[0] > b[0] : a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]));
  return {select(wins, a[0], b[0]), select(wins, a[1], b[1])};
}

Expr argExtreme(Expr x, int64_t axis, bool largest, DType dtype) {
  Emitter &emit = x.emitter();
  axis = x.axis(axis);
  require(x.extent(axis) > 0, "axis ", axis, " of the shape ", x.sizes(),
          " is empty");
  double worst = extreme(x.dtype(), !largest);
  // TensorFlow's kernel starts from the worst finite number and keeps only what
  // beats it, so it never picks NaN or the worse infinity.
  if (isFloat(x.dtype())) {
    double start = std::copysign(largestFinite(x.dtype()), worst);
    x = select(largest ? x > start : x < start, x, start);
  }
  DType index = x.extent(axis) > INT32_MAX ? DType::Int64 : DType::Int32;
  Exprs best = reduceTogether(
      {x, emit.iota(x.sizes(), axis, index)},
      {emit.scalar(worst, x.dtype()), emit.scalar(kInfinity, index)}, axis,
      [&](const Exprs &a, const Exprs &b) {
        return preferFirst(a, b, largest);
      });
  return convert(best[1], dtype);
}

Expr scan(Expr x, int64_t axis, Combiner combine) {
  // After each round, every element has combined twice as many of its
  // predecessors.
  Size size = x.extent(axis);
  if (!size.isFixed())
    return scanInLoop(x, x.axis(axis), combine);
  for (int64_t reach = 1; reach < size; reach *= 2)
    x = concat({sliceAxis(x, axis, 0, reach),
                combine(sliceAxis(x, axis, 0, size - reach),
                        sliceAxis(x, axis, reach, size))},
               axis);
  return x;
}

Expr argSort(Expr x, bool descending) {
  Emitter &emit = x.emitter();
  Exprs inputs{descending ? ~sortKeys(x) : sortKeys(x),
               emit.iota(x.sizes(), x.axis(-1))};
  SmallVector<Value> values = parts(inputs);
  auto op = SortOp::create(
      emit.builder, emit.loc, ValueRange(values).getTypes(), values,
      static_cast<uint64_t>(x.axis(-1)), /*is_stable=*/true);
  Expr key = emit.scalar(0.0, inputs[0].dtype());
  Expr index = emit.scalar(0.0, DType::Int32);
  emit.fill(op.getComparator(), {key, key, index, index},
            [](const Exprs &pair) { return Exprs{pair[0] < pair[1]}; });
  return emit.finish(op)[1];
}

} // namespace statelift::lowering
