// Each optimizer takes its variables first, and gives their new values. Its
// sparse form is the same step on the rows that its indices pick.

#include "Dialect/TF/OpTable.h"
#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

using Step = Exprs (*)(Node &);

/// Moves `x` towards zero by `l1`, and scales it down by `l2`.
Expr shrink(const Expr &x, const Expr &rate, const Expr &l1, const Expr &l2) {
  return sign(x) * max(abs(x) - rate * max(l1, 0), 0) / (1 + rate * l2);
}

/// The running average `old`, moved towards `x`.
Expr decayed(const Expr &old, const Expr &x, const Expr &decay) {
  return old + (x - old) * (1 - decay);
}

Exprs adadelta(Node &n) {
  Expr accumulated = decayed(n[1], square(n[6]), n[4]);
  Expr update = sqrt(n[2] + n[5]) * rsqrt(accumulated + n[5]) * n[6];
  return {n[0] - update * n[3], accumulated,
          decayed(n[2], square(update), n[4])};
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
    results.push_back(max(n[3], results[2]));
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
  return {select(abs(linear) > l1, (l1 * sign(linear) - linear) / quadratic, 0),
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
  Expr squares = decayed(n[1], square(n[7]), n[4]);
  Expr velocity = n[2] * n[5] + n[7] * n[3] / sqrt(squares + n[6]);
  return {n[0] - velocity, squares, velocity};
}

Exprs centeredRmsProp(Node &n) {
  Expr mean = decayed(n[1], n[8], n[5]);
  Expr squares = decayed(n[2], square(n[8]), n[5]);
  Expr velocity =
      n[3] * n[6] + n[8] * n[4] / sqrt(squares - square(mean) + n[7]);
  return {n[0] - velocity, mean, squares, velocity};
}

Exprs signStep(Node &n, bool isPower) {
  Expr mean = decayed(n[1], n[6], n[5]);
  Expr agreement = n[4] * sign(n[6]) * sign(mean);
  return {n[0] - n[2] * (isPower ? exp(n[3] * agreement) : n[3] + agreement) *
                     n[6],
          mean};
}

Exprs dense(Node &n, Step step) {
  Exprs results = step(n);
  for (int64_t i = 0; i < std::ssize(results); ++i)
    require(results[i].shape() == n[i].shape(),
            "the gradient and the variables must have one "
            "shape, and the settings must be scalars");
  return results;
}

/// Rows are updated one at a time, so that a repeated index is applied again.
Exprs sparse(Node &n, StringRef name, Step step) {
  ArrayRef<tf::Port> ports = tf::lookupOp(name)->inputs;
  int64_t place =
      std::ranges::find(ports, "indices", &tf::Port::name) - ports.begin();
  Exprs inputs = n.inputs();
  Expr indices = n[place];
  require(indices.rank() == 1 && n[place - 1].dim(0) == indices.size(),
          "it needs a row of the gradient for each index");
  checkIndices(indices, n[0].dim(0));
  inputs.erase(inputs.begin() + place);
  Exprs variables(inputs.begin(), inputs.begin() + n.numResults());
  return n.emit.repeat(indices.size(), variables, [&](Expr i, Exprs state) {
    Expr row = take(indices, i, 0);
    std::vector<Lowered> rows(inputs.begin(), inputs.end());
    rows[place - 1] = take(inputs[place - 1], i, 0);
    for (auto [slot, variable] : llvm::zip(rows, state))
      slot = take(variable, row, 0);
    Node single = n.with(rows);
    for (auto [variable, updated] : llvm::zip(state, dense(single, step)))
      variable = scatterRows(variable, row, updated, replace);
    return state;
  });
}

void addOptimizer(RuleTable &ops, std::initializer_list<StringRef> names,
                  Step step) {
  for (StringRef name : names) {
    ops.addWidened(text("ResourceApply", name),
                   [=](Node &n) { return dense(n, step); });
    std::string sparseName = text("ResourceSparseApply", name);
    if (tf::lookupOp(sparseName))
      ops.addWidened(sparseName, [=](Node &n) {
        n.ignore({"update_slots", "use_nesterov", "multiply_linear_by_lr"});
        return sparse(n, sparseName, step);
      });
  }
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
