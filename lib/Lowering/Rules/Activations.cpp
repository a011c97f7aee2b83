#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

/// The axis of the features that a bias is added along.
int64_t featureAxis(Node &n, const Expr &x) {
  require(x.rank() >= 2, "its input must have at least two dimensions");
  return n.choice("data_format", {"NHWC", "NCHW"}) == 0 ? x.rank() - 1 : 1;
}

Expr addBias(const Expr &x, const Expr &bias, int64_t axis) {
  require(bias.shape() == Shape{x.dim(axis)}, "a bias of shape ", bias.shape(),
          " does not fit the shape ", x.shape());
  return x + broadcastInDim(bias, x.shape(), x.axis(axis));
}

Expr softmax(Expr logits) {
  // Shifting by the row's maximum keeps exp finite.
  Expr weights = exp(logits - reduceMax(logits, -1, Keep));
  return weights / reduceSum(weights, -1, Keep);
}

Expr logSoftmax(Expr logits) {
  Expr x = logits - reduceMax(logits, -1, Keep);
  return x - log(reduceSum(exp(x), -1, Keep));
}

Exprs crossEntropy(Node &n) {
  Expr logits = broadcastTo(n[0], broadcastShapes(n[0].shape(), n[1].shape()));
  return {-reduceSum(n[1] * logSoftmax(logits), -1), softmax(logits) - n[1]};
}

Exprs sparseCrossEntropy(Node &n) {
  require(n[0].rank() == 2 && n[1].shape() == Shape{n[0].dim(0)},
          "labels of shape ", n[1].shape(), " do not fit logits of shape ",
          n[0].shape());
  checkIndices(n[1], n[0].dim(1), "label");
  Expr isLabel =
      n.emit.iota(n[0].shape(), 1, n[1].dtype()) == expandDims(n[1], 1);
  return {-reduceSum(select(isLabel, logSoftmax(n[0]), 0), 1),
          softmax(n[0]) - convert(isLabel, n[0].dtype())};
}

} // namespace

void addActivationRules(RuleTable &ops) {
  ops.add("BiasAdd",
          [](Node &n) { return addBias(n[0], n[1], featureAxis(n, n[0])); });
  ops.add("BiasAddV1", [](Node &n) { return addBias(n[0], n[1], -1); });
  ops.addWidened("BiasAddGrad", [](Node &n) {
    return reduceSum(n[0],
                     hlo::otherDimensions(n[0].rank(), featureAxis(n, n[0])));
  });

  ops.add("Relu", [](Node &n) { return max(n[0], 0); });
  ops.add("Relu6", [](Node &n) { return clamp(n[0], 0, 6); });
  ops.add("LeakyRelu", [](Node &n) {
    return select(n[0] > 0, n[0], n[0] * n.floatAttr("alpha"));
  });
  ops.addWidened("Elu",
                 [](Node &n) { return select(n[0] < 0, expm1(n[0]), n[0]); });
  ops.addWidened("Selu", [](Node &n) {
    return kSeluScale * select(n[0] < 0, kSeluAlpha * expm1(n[0]), n[0]);
  });
  ops.addWidened("Softplus",
                 [](Node &n) { return max(n[0], 0) + log1p(exp(-abs(n[0]))); });
  ops.addWidened("Softsign", [](Node &n) { return n[0] / (abs(n[0]) + 1); });
  ops.addUnary("Softmax", softmax);
  ops.addUnary("LogSoftmax", logSoftmax);

  // Each takes the gradient, then the op's input or, for Elu and Selu, output.
  ops.add("ReluGrad", [](Node &n) { return n[0] * like(n[0], n[1] > 0); });
  ops.add("Relu6Grad",
          [](Node &n) { return n[0] * like(n[0], (n[1] > 0) & (n[1] < 6)); });
  ops.add("LeakyReluGrad", [](Node &n) {
    return select(n[1] > 0, n[0], n[0] * n.floatAttr("alpha"));
  });
  ops.addWidened("EluGrad", [](Node &n) {
    return select(n[1] < 0, n[0] * (n[1] + 1), n[0]);
  });
  ops.addWidened("SeluGrad", [](Node &n) {
    return n[0] * select(n[1] < 0, n[1] + kSeluScale * kSeluAlpha, kSeluScale);
  });
  ops.addWidened("SoftplusGrad", [](Node &n) { return n[0] * logistic(n[1]); });
  ops.addWidened("SoftsignGrad",
                 [](Node &n) { return n[0] / square(abs(n[1]) + 1); });

  ops.addWidened("L2Loss", [](Node &n) {
    return reduceSum(square(n[0]), allAxes(n[0])) / 2;
  });
  ops.addWidened("SoftmaxCrossEntropyWithLogits", crossEntropy);
  ops.addWidened("SparseSoftmaxCrossEntropyWithLogits", sparseCrossEntropy);
}

} // namespace statelift::lowering
