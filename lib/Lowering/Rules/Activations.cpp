#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

/// Returns the axis along which a bias is added.
int64_t featureAxis(Node &n, const Expr &x) {
  require(x.rank() >= 2, "its input must have at least two dimensions");
  bool isFirst =
      n.attr("data_format") && n.choice("data_format", {"NHWC", "NCHW"}) == 1;
  return isFirst ? 1 : x.rank() - 1;
}

Expr addBias(Node &n) {
  Expr x = n[0];
  Expr bias = n[1];
  int64_t axis = featureAxis(n, x);
  require(bias.sizes() == Sizes{x.extent(axis)}, "a bias of shape ",
          bias.sizes(), " does not fit the shape ", x.sizes());
  return x + broadcastInDim(bias, x.sizes(), axis);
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
  Expr logits = broadcastTo(n[0], broadcastShapes(n[0].sizes(), n[1].sizes()));
  require(logits.rank() == 2, "its logits and labels broadcast to ",
          logits.sizes(), ", which is not a matrix");
  return {reduceSum(n[1] * -logSoftmax(logits), -1), softmax(logits) - n[1]};
}

Exprs sparseCrossEntropy(Node &n) {
  require(n[0].rank() == 2 && n[1].sizes() == Sizes{n[0].extent(0)},
          "labels of shape ", n[1].sizes(), " do not fit logits of shape ",
          n[0].sizes());
  require(n[0].extent(1) > 0, "its logits must have at least one class");
  checkIndices(n[1], n[0].extent(1), "label");
  Expr isLabel =
      n.emit.iota(n[0].sizes(), 1, n[1].dtype()) == expandDims(n[1], 1);
  return {reduceSum(select(isLabel, -logSoftmax(n[0]), 0), 1),
          softmax(n[0]) - convert(isLabel, n[0].dtype())};
}

/// Adds the rule of a gradient op. Its inputs are the incoming gradient, then
/// the forward op's input or, for Elu and Selu, its output.
void addGradient(RuleTable &ops, StringRef name,
                 Expr (*gradient)(Expr dy, Expr x)) {
  ops.addWidened(name, [=](Node &n) {
    requireAlike(n, {0, 1});
    return gradient(n[0], n[1]);
  });
}

} // namespace

void addActivationRules(RuleTable &ops) {
  ops.add("BiasAdd BiasAddV1", addBias);
  ops.addWidened("BiasAddGrad", [](Node &n) {
    return reduceSum(n[0],
                     hlo::otherDimensions(n[0].rank(), featureAxis(n, n[0])));
  });

  ops.add("Relu", Trait::CannotFail, [](Node &n) { return max(n[0], 0); });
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

  addGradient(ops, "ReluGrad",
              [](Expr dy, Expr x) { return timesMask(dy, x > 0); });
  addGradient(ops, "Relu6Grad",
              [](Expr dy, Expr x) { return timesMask(dy, (x > 0) & (x < 6)); });
  ops.add("LeakyReluGrad", [](Node &n) {
    requireAlike(n, {0, 1});
    return select(n[1] > 0, n[0], n[0] * n.floatAttr("alpha"));
  });
  addGradient(ops, "EluGrad",
              [](Expr dy, Expr y) { return select(y < 0, dy * (y + 1), dy); });
  addGradient(ops, "SeluGrad", [](Expr dy, Expr y) {
    return dy * select(y >= 0, kSeluScale, y + kSeluScale * kSeluAlpha);
  });
  addGradient(ops, "SoftplusGrad",
              [](Expr dy, Expr x) { return dy / (1 + exp(-x)); });
  addGradient(ops, "SoftsignGrad",
              [](Expr dy, Expr x) { return dy / square(abs(x) + 1); });

  ops.addWidened("L2Loss", [](Node &n) {
    return reduceSum(square(n[0]), allAxes(n[0])) / 2;
  });
  ops.addWidened("SoftmaxCrossEntropyWithLogits", crossEntropy);
  ops.addWidened("SparseSoftmaxCrossEntropyWithLogits", sparseCrossEntropy);
}

} // namespace statelift::lowering
