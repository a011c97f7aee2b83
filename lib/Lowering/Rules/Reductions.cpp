#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

using Reduction = Expr (*)(Expr, Dims, KeepDims);

void addReduction(RuleTable &ops, StringRef names, Reduction reduction) {
  ops.addWidened(names, [=](Node &n) {
    return reduction(n[0], n.integers(1), KeepDims{n.flag("keep_dims")});
  });
}

Expr euclideanNorm(Expr x, Dims axes, KeepDims keep) {
  Expr squares = reduceSum(real(x * conj(x)), axes, keep);
  return convert(
      sqrt(isInteger(x.dtype()) ? convert(squares, DType::Float64) : squares),
      x.dtype());
}

Expr cumulative(Node &n, double neutral, Combiner combine) {
  int64_t axis = n[0].axis(n.integer(1));
  Shape flipped = n.flag("reverse") ? Shape{axis} : Shape{};
  Expr x = reverse(n[0], flipped);
  if (n.flag("exclusive") && x.dim(axis) > 0)
    x = padAxis(x, neutral, axis, 1, -1);
  return reverse(scan(x, axis, combine), flipped);
}

Expr logAddExp(Expr a, Expr b) {
  Expr larger = max(a, b);
  return select(isInfinite(larger), larger,
                larger + log1p(exp(min(a, b) - larger)));
}

} // namespace

void addReductionRules(RuleTable &ops) {
  addReduction(ops, "Sum", reduceSum);
  addReduction(ops, "Mean", reduceMean);
  addReduction(ops, "Prod", reduceProduct);
  addReduction(ops, "Max Any", reduceMax);
  addReduction(ops, "Min All", reduceMin);
  addReduction(ops, "EuclideanNorm", euclideanNorm);
  ops.add("ArgMax", [](Node &n) {
    return argExtreme(n[0], n.integer(1), true, n.resultDType());
  });
  ops.add("ArgMin", [](Node &n) {
    return argExtreme(n[0], n.integer(1), false, n.resultDType());
  });

  ops.addWidened("Cumsum",
                 [](Node &n) { return cumulative(n, 0, std::plus()); });
  ops.addWidened("Cumprod",
                 [](Node &n) { return cumulative(n, 1, std::multiplies()); });
  ops.addWidened("CumulativeLogsumexp",
                 [](Node &n) { return cumulative(n, -kInfinity, logAddExp); });
}

} // namespace statelift::lowering
