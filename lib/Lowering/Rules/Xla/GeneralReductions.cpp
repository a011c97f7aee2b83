#include "Lowering/Rules/Orders.h"
#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::xla {
namespace {

using hlo::Function;

/// Returns the identity of a combiner that is one of the usual ops, or null.
Expr identityOf(const Computation &combine, const Expr &model) {
  DType dtype = model.dtype();
  auto number = [&](double value) {
    return model.emitter().scalar(
        dtype == DType::Bool ? double{value > 0 ? 1.0 : 0.0} : value, dtype);
  };
  switch (combine.operation().value_or(Function::Select)) {
  case Function::Add:
  case Function::Or:
  case Function::Xor:
    return number(0);
  case Function::Multiply:
    return number(1);
  case Function::Maximum:
    return number(-kInfinity);
  case Function::Minimum:
    return number(kInfinity);
  case Function::And:
    return ~number(0);
  default:
    return {};
  }
}

bool areOneConstant(const Expr &a, const Expr &b) {
  return llvm::equal(a.parts(), b.parts(), [](Value x, Value y) {
    return hlo::constantOf(x) && hlo::constantOf(x) == hlo::constantOf(y);
  });
}

/// Calls `reduce` with the values to start from. The engine starts from those
/// once for each lane, so an initial value that is not the identity is combined
/// afterwards, and the result does not depend on the processor.
Exprs fromInitial(const Exprs &inputs, const Exprs &initial,
                  const Computation &combine,
                  function_ref<Exprs(const Exprs &)> reduce) {
  require(inputs.size() == initial.size(), "each input needs an initial value");
  for (auto [input, start] : llvm::zip(inputs, initial))
    require(input.sizes() == inputs[0].sizes() && start.rank() == 0 &&
                start.dtype() == input.dtype(),
            "its inputs must have one shape, and each a scalar of its dtype to "
            "start from");
  combine.requireResults(inputs);
  Expr identity = identityOf(combine, inputs[0]);
  if (!identity)
    return reduce(initial);
  Exprs results = reduce({identity});
  return areOneConstant(identity, initial[0])
             ? results
             : combine({initial[0], results[0]});
}

/// Applies `combine` to two sets of values. Lanes take the elements out of
/// order, and JAX's argmax picks the first NaN only if it meets that first. So
/// pairs of a value and an index are passed in the order of their indices.
Exprs applyToBoth(const Computation &combine, const Exprs &a, const Exprs &b) {
  Exprs both = a;
  llvm::append_range(both, b);
  if (a.size() != 2 || !isFloat(a[0].dtype()) || !isInteger(a[1].dtype()))
    return combine(both);
  Expr isInOrder = a[1] <= b[1];
  return combine({select(isInOrder, a[0], b[0]), min(a[1], b[1]),
                  select(isInOrder, b[0], a[0]), max(a[1], b[1])});
}

Shape gapsOf(Dims dilations) {
  Shape gaps;
  for (int64_t dilation : dilations)
    gaps.push_back(dilation - 1);
  return gaps;
}

/// Returns the running totals that the windows amount to, or null. JAX writes
/// `cumsum` and its kin as windows as long as the axis, which would take
/// quadratic time.
Expr runningTotals(const Expr &x, const Sizes &sizes, const Window &window,
                   const Computation &combine) {
  Shape ones(x.rank(), 1);
  const Size *longer =
      llvm::find_if(sizes, [](Size size) { return !size.is(1); });
  if (longer == sizes.end() || window.strides != ones ||
      window.dilations != ones || window.baseDilations != ones)
    return {};
  int64_t axis = longer - sizes.begin();
  Sizes zeros = Sizes::filled(x.rank());
  Sizes reach = zeros;
  Sizes whole = ones;
  whole[axis] = x.extent(axis);
  reach[axis] = whole[axis] - 1;
  // A window of open size would be pinned otherwise, which is worse than a
  // guard.
  auto same = [&](const Sizes &a, const Sizes &b) {
    return longer->isFixed() ? a.is(b) : a == b;
  };
  bool isForward = window.high.is(zeros);
  if (!same(sizes, whole) || !same(window.low, isForward ? reach : zeros) ||
      !same(window.high, isForward ? zeros : reach))
    return {};
  Shape flipped = isForward ? Shape() : Shape{axis};
  Expr ordered = reverse(x, flipped);
  if (combine.operation() == Function::Add)
    return reverse(accumulate(ordered, axis, 0, add), flipped);
  if (combine.operation() == Function::Multiply)
    return reverse(accumulate(ordered, axis, 1, multiply), flipped);
  return reverse(
      scan(ordered, axis, [&](Expr a, Expr b) { return combine({a, b})[0]; }),
      flipped);
}

/// Reduces along one axis whose window has gaps. Once the axis is folded into
/// rows as long as the dilation, each window lies in one column, with no gaps.
Exprs reduceDilated(Exprs inputs, const Exprs &fillers, int64_t axis,
                    int64_t size, int64_t dilation, Reducer combine) {
  Sizes shape = inputs[0].sizes();
  Size length = shape[axis] - hlo::dilated(size, dilation) + 1;
  if (length <= 0) {
    for (Expr &x : inputs)
      x = sliceAxis(x, axis, 0, 0);
    return inputs;
  }
  auto withAxis = [&](const Sizes &parts) {
    return joinSizes({shape.takeFront(axis), parts, shape.dropFront(axis + 1)});
  };
  Size rows = ceilDiv(shape[axis], dilation);
  for (auto [x, filler] : llvm::zip(inputs, fillers))
    x = reshape(padAxis(x, filler, axis, 0, rows * dilation - shape[axis]),
                withAxis(Sizes{rows, dilation}));
  Shape ones(shape.size() + 1, 1);
  Shape column = ones;
  column[axis] = size;
  Exprs totals = reduceWindows(inputs, fillers, column, ones, combine);
  for (Expr &x : totals)
    x = sliceAxis(reshape(x, withAxis((rows - size + 1) * dilation)), axis, 0,
                  length);
  return totals;
}

Exprs reducePadded(Exprs inputs, const Exprs &fillers, Shape sizes,
                   const Window &window, Reducer combine) {
  for (auto [input, filler] : llvm::zip(inputs, fillers))
    input = pad(input, filler, window.low, window.high,
                gapsOf(window.baseDilations));
  for (auto [axis, size, dilation] : llvm::enumerate(sizes, window.dilations)) {
    require(size > 0, "a window's size is not positive");
    if (dilation > 1 && size > 1)
      inputs = reduceDilated(inputs, fillers, axis, std::exchange(size, 1),
                             dilation, combine);
  }
  return sizes.empty()
             ? inputs
             : reduceWindows(inputs, fillers, sizes, window.strides, combine);
}

} // namespace

Exprs reduceBy(const Exprs &inputs, const Exprs &initial, Dims axes,
               const Computation &combine) {
  requireAxes(axes, inputs[0].rank());
  Shape sorted = axes;
  llvm::sort(sorted);
  return fromInitial(inputs, initial, combine, [&](const Exprs &starts) {
    return reduceTogether(inputs, starts, sorted,
                          [&](const Exprs &a, const Exprs &b) {
                            return applyToBoth(combine, a, b);
                          });
  });
}

Exprs reduceWindowsBy(const Exprs &inputs, const Exprs &initial,
                      const Sizes &sizes, const Window &window,
                      const Computation &combine) {
  window.requireRank(inputs[0].rank());
  require(std::ssize(sizes) == inputs[0].rank(), "a window of shape ", sizes,
          " does not fit the shape ", inputs[0].sizes());
  return fromInitial(inputs, initial, combine, [&](const Exprs &starts) {
    if (inputs.size() == 1)
      if (Expr totals = runningTotals(inputs[0], sizes, window, combine))
        return Exprs{totals};
    return reducePadded(inputs, starts, sizes.pin(), window,
                        [&](const Exprs &a, const Exprs &b) {
                          return applyToBoth(combine, a, b);
                        });
  });
}

Expr selectAndScatter(const Expr &x, const Expr &source, const Expr &initial,
                      Dims sizes, const Window &window,
                      const Computation &prefers, const Computation &combine) {
  Emitter &emit = x.emitter();
  window.requireRank(x.rank());
  require(std::ssize(sizes) == x.rank() && initial.rank() == 0,
          "it needs a window size for each axis, and a scalar to start from");
  prefers.requirePredicate();
  DType dtype = x.count() > INT32_MAX ? DType::Int64 : DType::Int32;
  Expr places = reshape(emit.iota(x.count(), 0, dtype), x.sizes());
  // Padding has the place -1, which is never picked over an element, and which
  // the scatter skips.
  Expr picked = reducePadded(
      {x, places}, {emit.scalar(0.0, x.dtype()), emit.scalar(-1.0, dtype)},
      sizes, window, [&](const Exprs &a, const Exprs &b) {
        Expr isInOrder = a[1] < b[1];
        Expr first = select(isInOrder, a[0], b[0]);
        Expr second = select(isInOrder, b[0], a[0]);
        Expr earlier = min(a[1], b[1]);
        Expr keepsFirst = (earlier >= 0) & prefers({first, second})[0];
        return Exprs{select(keepsFirst, first, second),
                     select(keepsFirst, earlier, max(a[1], b[1]))};
      })[1];
  require(source.sizes() == picked.sizes(), "its source has shape ",
          source.sizes(), ", not ", picked.sizes());
  return reshape(scatterWindows(broadcastTo(initial, x.count()),
                                flatten(picked), flatten(source),
                                {{}, {0}, {0}, 1, {}, {}}, combine),
                 x.sizes());
}

} // namespace statelift::lowering::xla
