// Each optimizer takes its variables as its first inputs, and returns their new
// values. Its sparse form applies the same step to the rows that its indices
// select.

#include "Dialect/TF/OpTable.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Padding.h"

namespace statelift::lowering {
namespace {

using Step = Exprs (*)(Node &);

bool isSparse(Node &n) { return n.name().contains("Sparse"); }

/// Moves `x` towards zero by `l1`, and scales it down by `l2`.
Expr shrink(const Expr &x, const Expr &rate, const Expr &l1, const Expr &l2) {
  return sign(x) * max(abs(x) - rate * max(l1, 0), 0) / (1 + rate * l2);
}

/// Returns the running average `old`, moved towards `x`.
Expr decayed(const Expr &old, const Expr &x, const Expr &decay) {
  return old + (x - old) * (1 - decay);
}

/// Returns the same average by the formula that some kernels use, in which an
/// infinite `old` stays infinite and does not become NaN.
Expr blended(const Expr &old, const Expr &x, const Expr &decay) {
  return old * decay + x * (1 - decay);
}

Exprs adadelta(Node &n) {
  Expr accumulated = blended(n[1], square(n[6]), n[4]);
  Expr update = sqrt(n[2] + n[5]) * rsqrt(accumulated + n[5]) * n[6];
  return {n[0] - update * n[3], accumulated,
          blended(n[2], square(update), n[4])};
}

Exprs adagrad(Node &n) {
  Expr accumulated = n.flag("update_slots") ? n[1] + square(n[-1]) : n[1];
  Expr root = n.numInputs() == 5 ? sqrt(accumulated) + n[3] : sqrt(accumulated);
  return {n[0] - n[2] * n[-1] / root, accumulated};
}

Exprs adagradDualAveraging(Node &n) {
  Expr sum = n[1] + n[3];
  Expr squares = n[2] + square(n[3]);
  Expr steps = convert(n[7], sum.dtype());
  Expr shrunk = sign(sum) * max(abs(sum) - max(n[5], 0) * steps, 0);
  return {-n[4] * shrunk / (n[6] * steps * n[4] + sqrt(squares)), sum, squares};
}

Exprs adam(Node &n) {
  bool keepsMaximum = n.numResults() == 4;
  auto setting = [&](int64_t index) { return n[n.numResults() + index]; };
  Expr gradient = n[-1];
  Expr first = decayed(n[1], gradient, setting(3));
  Exprs results{{}, first, decayed(n[2], square(gradient), setting(4))};
  if (keepsMaximum)
    results.push_back(select(n[3] < results[2], results[2], n[3]));
  if (n.flag("use_nesterov"))
    first = decayed(first, gradient, setting(3));
  Expr rate = setting(2) * sqrt(1 - setting(1)) / (1 - setting(0));
  results[0] = n[0] - first * rate / (sqrt(results.back()) + setting(5));
  return results;
}

Exprs adamax(Node &n) {
  Expr first = decayed(n[1], n[8], n[5]);
  Expr largest = max(n[6] * n[2], abs(n[8]));
  return {n[0] - n[4] / (1 - n[3]) * first / (largest + n[7]), first, largest};
}

Exprs ftrl(Node &n) {
  Expr rate = n[4];
  Expr gradient = n.numInputs() == 9 ? n[3] + 2 * n[7] * n[0] : n[3];
  Expr accumulated = n[1] + square(n[3]);
  Expr power = pow(accumulated, -n[-1]);
  Expr growth = (power - pow(n[1], -n[-1])) * n[0];
  bool isScaled = n.flag("multiply_linear_by_lr");
  Expr linear =
      n[2] + (isScaled ? gradient * rate - growth : gradient - growth / rate);
  Expr l1 = isScaled ? n[5] * rate : n[5];
  Expr quadratic = isScaled ? power + 2 * n[6] * rate : power / rate + 2 * n[6];
  Expr shrunk = (clamp(linear, -l1, l1) - linear) / quadratic;
  // The dense kernel gives zero within the threshold, whatever else is NaN.
  return {isSparse(n) ? shrunk : select(abs(linear) > l1, shrunk, 0),
          accumulated, linear};
}

Exprs momentum(Node &n) {
  Expr velocity = n[1] * n[4] + n[3];
  return {n[0] - n[2] * (n.flag("use_nesterov") ? n[3] + velocity * n[4]
                                                : velocity),
          velocity};
}

Exprs kerasMomentum(Node &n) {
  Expr velocity = n[1] * n[4] - n[3] * n[2];
  return {n[0] + (n.flag("use_nesterov") ? velocity * n[4] - n[3] * n[2]
                                         : velocity),
          velocity};
}

Exprs proximalAdagrad(Node &n) {
  Expr accumulated = n[1] + square(n[5]);
  Expr rate = n[2] * rsqrt(accumulated);
  return {shrink(n[0] - n[5] * rate, rate, n[3], n[4]), accumulated};
}

Exprs rmsProp(Node &n) {
  Expr squares = (isSparse(n) ? blended : decayed)(n[1], square(n[7]), n[4]);
  Expr velocity = n[2] * n[5] + n[7] * n[3] / sqrt(squares + n[6]);
  return {n[0] - velocity, squares, velocity};
}

Exprs centeredRmsProp(Node &n) {
  auto average = isSparse(n) ? blended : decayed;
  Expr mean = average(n[1], n[8], n[5]);
  Expr squares = average(n[2], square(n[8]), n[5]);
  Expr velocity =
      n[3] * n[6] + n[8] * n[4] / sqrt(squares - square(mean) + n[7]);
  return {n[0] - velocity, mean, squares, velocity};
}

Exprs signStep(Node &n, bool isPower) {
  Expr mean = blended(n[1], n[6], n[5]);
  Expr agreement = n[4] * sign(n[6]) * sign(mean);
  return {n[0] - n[2] * (isPower ? exp(n[3] * agreement) : n[3] + agreement) *
                     n[6],
          mean};
}

/// Returns the index of the op's input of this name, or the number of inputs if
/// it has none.
int64_t placeOf(Node &n, StringRef input) {
  ArrayRef<tf::Port> ports = tf::lookupOp(n.name())->inputs;
  return std::ranges::find(ports, input, &tf::Port::name) - ports.begin();
}

/// Requires that the variables and a dense gradient have one shape, and that
/// the hyperparameters are scalars.
void requireFittingShapes(Node &n) {
  int64_t gradient = std::min(placeOf(n, "grad"), placeOf(n, "delta"));
  int64_t indices = placeOf(n, "indices");
  for (int64_t i = 0; i < n.numInputs(); ++i) {
    if (i < n.numResults() || (i == gradient && indices == n.numInputs()))
      requireAlike(n, {0, i});
    else if (i == gradient)
      requireShapes(n, i,
                    joinSizes({n[indices].count(),
                               n[0].sizes().dropFront(n[0].axis(0) + 1)}));
    else
      requireShapes(n, i, i == indices ? Sizes{n[i].count()} : Sizes{});
  }
}

/// Checks the ranges of the hyperparameters. TensorFlow does that for these ops
/// only.
void checkSettings(Node &n) {
  if (!n.name().contains("ProximalAdagrad") &&
      !n.name().contains("SparseApplyFtrl"))
    return;
  auto check = [&](StringRef name, StringRef bound, auto holds) {
    if (int64_t place = placeOf(n, name); place < n.numInputs())
      n.emit.check(holds(n[place]),
                   text("its ", name, " is {}, but must be ", bound),
                   {n[place]});
  };
  auto isNotNegative = [](const Expr &x) { return x >= 0; };
  if (n.flag("multiply_linear_by_lr"))
    check("lr", "0 or more", isNotNegative);
  else
    check("lr", "above 0", [](const Expr &x) { return x > 0; });
  for (StringRef name : {"l1", "l2", "l2_shrinkage"})
    check(name, "0 or more", isNotNegative);
  check("lr_power", "0 or less", [](const Expr &x) { return x <= 0; });
}

/// Rows are updated one at a time, so that a repeated index is applied again.
Exprs sparse(Node &n, Step step) {
  n.ignore({"update_slots", "use_nesterov", "multiply_linear_by_lr"});
  int64_t place = placeOf(n, "indices");
  Exprs inputs = n.inputs();
  Expr indices = n[place];
  checkRows(n, indices, n[0].extent(0));
  inputs.erase(inputs.begin() + place);
  Exprs variables(inputs.begin(), inputs.begin() + n.numResults());
  return n.emit.repeat(indices.count(), variables, [&](Expr i, Exprs state) {
    Expr row = take(indices, i, 0);
    std::vector<Lowered> rows(inputs.begin(), inputs.end());
    rows[place - 1] = take(inputs[place - 1], i, 0);
    for (auto [slot, variable] : llvm::zip(rows, state))
      slot = take(variable, row, 0);
    Node single = n.with(rows);
    for (auto [variable, updated] : llvm::zip(state, step(single)))
      variable = scatterRows(variable, row, updated, replace);
    return state;
  });
}

void addOptimizer(RuleTable &ops, std::initializer_list<StringRef> names,
                  Step step) {
  auto rule = [=](Node &n) {
    requireFittingShapes(n);
    checkSettings(n);
    return isSparse(n) ? sparse(n, step) : step(n);
  };
  auto addForm = [&](StringRef form) {
    for (StringRef name : names)
      if (tf::lookupOp(text(form, name)))
        ops.addWidened(text(form, name), rule);
  };
  addForm("ResourceApply");
  ops.addAllWith(Trait::SkipsPadding, [&] { addForm("ResourceSparseApply"); });
}

} // namespace

void addOptimizerRules(RuleTable &ops) {
  addOptimizer(ops, {"Adadelta"}, adadelta);
  addOptimizer(ops, {"Adagrad", "AdagradV2"}, adagrad);
  addOptimizer(ops, {"AdagradDA"}, adagradDualAveraging);
  addOptimizer(ops, {"Adam", "AdamWithAmsgrad"}, adam);
  addOptimizer(ops, {"AdaMax"}, adamax);
  addOptimizer(ops, {"AddSign"}, [](Node &n) { return signStep(n, false); });
  addOptimizer(ops, {"CenteredRMSProp"}, centeredRmsProp);
  addOptimizer(ops, {"Ftrl", "FtrlV2"}, ftrl);
  addOptimizer(ops, {"GradientDescent"},
               [](Node &n) { return Exprs{n[0] - n[1] * n[2]}; });
  addOptimizer(ops, {"KerasMomentum"}, kerasMomentum);
  addOptimizer(ops, {"Momentum"}, momentum);
  addOptimizer(ops, {"PowerSign"}, [](Node &n) { return signStep(n, true); });
  addOptimizer(ops, {"ProximalAdagrad"}, proximalAdagrad);
  addOptimizer(ops, {"ProximalGradientDescent"}, [](Node &n) {
    return Exprs{shrink(n[0] - n[1] * n[4], n[1], n[2], n[3])};
  });
  addOptimizer(ops, {"RMSProp"}, rmsProp);
  ops.add("ResourceCountUpTo", [](Node &n) {
    n.emit.check(n[0] < n.intAttr("limit"),
                 "the count has reached its limit of {}", {n.scalar(0)});
    return Exprs{n[0], n[0] + 1};
  });
}

} // namespace statelift::lowering
