#include "Lowering/Builder/Library.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Orders.h"

namespace statelift::lowering {
namespace {

using Reduction = Expr (*)(Expr, Dims, KeepDims);

void addReduction(RuleTable &ops, StringRef names, Reduction reduction) {
  ops.addWidened(names, [=](Node &n) {
    Shape axes = n[0].axes(n.integers(1));
    for (int64_t axis : axes)
      require(llvm::count(axes, axis) == 1, "it is given axis ", axis,
              " twice");
    if (axes == Shape{n[0].rank() - 1})
      pinTinyBlocks({n[0]}, 1);
    return reduction(n[0], axes, KeepDims{n.flag("keep_dims")});
  });
}

Expr euclideanNorm(Expr x, Dims axes, KeepDims keep) {
  Expr squares = reduceSum(real(x * conj(x)), axes, keep);
  return convert(
      sqrt(isInteger(x.dtype()) ? convert(squares, DType::Float64) : squares),
      x.dtype());
}

int64_t axisOf(Node &n) {
  n.requireRanks({0}, 1);
  return n[0].axis(n.integer(1));
}

Expr logAddExp(Expr a, Expr b) {
  Expr larger = max(a, b);
  return select(isInfinite(larger), larger,
                larger + log1p(exp(min(a, b) - larger)));
}

/// A scan that takes one element at a time, as TensorFlow's kernel does.
Expr scanInOrder(const Expr &x, int64_t axis, double neutral, Update combine) {
  // Each total overwrites its term, and the scanned axis comes first, so an
  // iteration touches adjacent elements.
  Expr terms = moveAxis(x, axis, 0);
  Exprs state = x.emitter().repeat(
      terms.extent(0), {terms, like(at(terms, 0), neutral)},
      [&](Expr i, const Exprs &s) {
        Expr total = combine(s[1], take(s[0], i, 0));
        return Exprs{dynamicUpdate(s[0], expandDims(total, 0), {i}), total};
      });
  return moveAxis(state[0], 0, axis);
}

/// Applies an `inclusive` scan, made exclusive or reversed as the op's
/// attributes ask.
Expr cumulative(Node &n, double neutral,
                function_ref<Expr(const Expr &, int64_t axis)> inclusive) {
  int64_t axis = axisOf(n);
  Shape flipped = n.flag("reverse") ? Shape{axis} : Shape{};
  Expr x = reverse(n[0], flipped);
  if (n.flag("exclusive") && x.extent(axis) > 0)
    x = padAxis(x, neutral, axis, 1, -1);
  return reverse(inclusive(x, axis), flipped);
}

/// The total is kept in the op's own dtype, even one of 16 bits.
void addAccumulation(RuleTable &ops, StringRef name, double neutral,
                     Update combine) {
  ops.add(name, [=](Node &n) {
    return cumulative(n, neutral, [&](const Expr &x, int64_t axis) {
      return accumulate(x, axis, neutral, combine);
    });
  });
}

/// A few elements stay inline, so that a loop around them can be one routine.
/// So do integers that may be few, since a size may be computed from them.
bool scansByLibrary(const Expr &x) {
  constexpr int64_t kMaxInlineElements = 1024;
  if (!isForEngine(x.emitter()) || isComplex(x.dtype()) ||
      sizeOf(x.dtype()) < 4)
    return false;
  return isFloat(x.dtype())
             ? !Size(kMaxInlineElements).isSurelyAtLeast(x.count())
             : x.count().isSurelyAtLeast(kMaxInlineElements + 1);
}

} // namespace

/// The parallel `scan` combines later elements with each other first, so floats
/// may overflow or cancel where they would not in order. That cannot happen if
/// every element moves the total in the same direction, which is usual on a
/// long axis. An export tests for that at run time, since a loop is slow on an
/// accelerator. On the engine, going in order is always the faster.
Expr accumulate(const Expr &x, int64_t axis, double neutral, Update combine) {
  constexpr int64_t kLongAxis = 256;
  Emitter &emit = x.emitter();
  if (scansByLibrary(x))
    return callLibrary<library::ScanOp>({typeOf(x)}, x, axis,
                                        combine == multiply)[0];
  // Along an open axis, `scan` is a loop too, and the slower one on the engine.
  bool prefersScan = !isForEngine(emit) || x.extent(axis).isFixed();
  if ((isInteger(x.dtype()) && prefersScan) || x.count() == 0)
    return scan(x, axis, combine);
  if (isForEngine(emit) || isComplex(x.dtype()) || isHalf(x.dtype()) ||
      Size(kLongAxis - 1).isSurelyAtLeast(x.extent(axis)))
    return scanInOrder(x, axis, neutral, combine);

  Expr step = combine == multiply ? abs(x) : x;
  Expr isMonotonic =
      reduceMin(step >= neutral, axis) | reduceMin(step <= neutral, axis);
  auto choice =
      hlo::IfOp::create(emit.builder, emit.loc, x.value().getType(),
                        reduceMin(isMonotonic, allAxes(isMonotonic)).value());
  emit.fill(choice.getTrueBranch(), {},
            [&](const Exprs &) { return Exprs{scan(x, axis, combine)}; });
  emit.fill(choice.getFalseBranch(), {}, [&](const Exprs &) {
    return Exprs{scanInOrder(x, axis, neutral, combine)};
  });
  return {emit, choice.getResult(0)};
}

void addReductionRules(RuleTable &ops) {
  addReduction(ops, "Sum", reduceSum);
  addReduction(ops, "Mean", reduceMean);
  addReduction(ops, "Prod", reduceProduct);
  addReduction(ops, "Max Any", reduceMax);
  addReduction(ops, "Min All", reduceMin);
  addReduction(ops, "EuclideanNorm", euclideanNorm);
  ops.add("ArgMax ArgMin", [](Node &n) {
    return argExtreme(n[0], axisOf(n), n.name() == "ArgMax", n.resultDType());
  });

  addAccumulation(ops, "Cumsum", 0, add);
  addAccumulation(ops, "Cumprod", 1, multiply);
  ops.addWidened("CumulativeLogsumexp", [](Node &n) {
    return cumulative(n, -kInfinity, [](const Expr &x, int64_t axis) {
      return scan(x, axis, logAddExp);
    });
  });
}

} // namespace statelift::lowering
