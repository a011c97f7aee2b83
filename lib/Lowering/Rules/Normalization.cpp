#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Windows.h"

namespace statelift::lowering {
namespace {

Shape allButLast(const Expr &x) {
  return hlo::otherDimensions(x.rank(), x.rank() - 1);
}

ChannelOrder orderOfImages(Node &n) {
  n.requireRanks({{4, 5}});
  return {n, n[0].rank()};
}

/// Returns the output, the running mean and variance, and then the batch's own
/// mean and variance, which the gradient op takes.
Exprs batchNorm(Node &n) {
  ChannelOrder order = orderOfImages(n);
  Expr x = order.toLast(n[0]);
  Exprs results{{}, n[3], n[4], n[3], n[4]};
  Expr &mean = results[3];
  Expr &variance = results[4];
  double factor = n.floatAttr("exponential_avg_factor");
  requireShapes(n, {1, 2}, x.extent(-1));
  n.requireRanks({1, 1}, 3);
  if (!n.flag("is_training") || factor != 1)
    requireShapes(n, {3, 4}, x.extent(-1));
  if (n.flag("is_training")) {
    mean = reduceMean(x, allButLast(x));
    variance = reduceMean(square(x - mean), allButLast(x));
    // The running variance, and only that, has Bessel's correction.
    Size count = x.sizes().dropBack().product();
    Expr unbiased = variance * (n.emit.number(count, variance.dtype()) /
                                maxSize(count - 1, 1));
    results[1] = factor == 1 ? mean : (1 - factor) * n[3] + factor * mean;
    results[2] =
        factor == 1 ? unbiased : (1 - factor) * n[4] + factor * unbiased;
  }
  results[0] = order.fromLast(
      (x - mean) * (rsqrt(variance + n.floatAttr("epsilon")) * n[1]) + n[2]);
  results.resize(n.numResults(), n.emit.scalar(0.0, mean.dtype()));
  return results;
}

Exprs batchNormGradient(Node &n) {
  ChannelOrder order = orderOfImages(n);
  Expr gradient = order.toLast(n[0]);
  requireAlike(n, {0, 1});
  requireShapes(n, {2, 3, 4}, gradient.extent(-1));
  Shape axes = allButLast(gradient);
  Expr inverseDeviation = rsqrt(n[4] + n.floatAttr("epsilon"));
  Expr normalized = (order.toLast(n[1]) - n[3]) * inverseDeviation;
  Expr ofScale = reduceSum(gradient * normalized, axes);
  Expr ofOffset = reduceSum(gradient, axes);
  if (n.flag("is_training"))
    gradient = gradient - (ofOffset + normalized * ofScale) /
                              gradient.sizes().dropBack().product();
  Expr unused = n.emit.zeros(0, ofScale.dtype());
  return {order.fromLast(gradient * (n[2] * inverseDeviation)), ofScale,
          ofOffset, unused, unused};
}

/// The batch norm of TensorFlow's first release. Its inputs start with the
/// images, their mean and their variance.
struct GlobalNorm {
  GlobalNorm(Node &n, const Expr &gamma)
      : isScaled(n.flag("scale_after_normalization")) {
    n.requireRanks({4});
    requireShapes(n, {1, 2, 3}, n[0].extent(-1));
    requireShape("its gamma", gamma.sizes(), n[0].extent(-1));
    centred = n[0] - n[1];
    inverseDeviation = rsqrt(n[2] + n.floatAttr("variance_epsilon"));
    factor = isScaled ? inverseDeviation * gamma : inverseDeviation;
  }

  bool isScaled;
  Expr centred, inverseDeviation, factor;
};

Exprs globalNormGradient(Node &n) {
  GlobalNorm norm(n, n[3]);
  requireAlike(n, {0, 4});
  Expr ofOffset = reduceSum(n[4], allButLast(n[4]));
  Expr ofFactor = reduceSum(n[4] * norm.centred, allButLast(n[4]));
  return {n[4] * norm.factor, -ofOffset * norm.factor,
          -0.5 * ofFactor * norm.factor * square(norm.inverseDeviation),
          ofOffset,
          norm.isScaled ? ofFactor * norm.inverseDeviation : like(ofFactor, 0)};
}

/// Returns, for each channel, the sum over the channels within `depth_radius`
/// of it.
Expr sumNearby(Node &n, const Expr &x) {
  n.requireRanks({4});
  require(n.intAttr("depth_radius") >= 0, ErrorKind::Unsupported,
          "its depth_radius is negative");
  int64_t radius =
      std::min<Size>(n.intAttr("depth_radius"), x.extent(-1)).pin();
  Shape ones(x.rank(), 1);
  return reduceWindows(
      {padAxis(x, 0, -1, radius, radius)}, {n.emit.scalar(0.0, x.dtype())},
      join({Dims(ones).drop_back(), 2 * radius + 1}), ones,
      [](const Exprs &a, const Exprs &b) { return Exprs{a[0] + b[0]}; })[0];
}

Expr responseNorm(Node &n, const Expr &x) {
  return n.floatAttr("bias") + n.floatAttr("alpha") * sumNearby(n, square(x));
}

Expr responseNormGradient(Node &n) {
  requireAlike(n, {0, 1, 2});
  Expr norm = responseNorm(n, n[1]);
  double beta = n.floatAttr("beta");
  return n[0] * pow(norm, -beta) - 2 * n.floatAttr("alpha") * beta * n[1] *
                                       sumNearby(n, n[0] * n[2] / norm);
}

} // namespace

void addNormalizationRules(RuleTable &ops) {
  ops.addWidened("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batchNorm);
  ops.addWidened("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
                 batchNormGradient);
  ops.addWidened("BatchNormWithGlobalNormalization", [](Node &n) {
    GlobalNorm norm(n, n[4]);
    return norm.centred * norm.factor + n[3];
  });
  ops.addWidened("BatchNormWithGlobalNormalizationGrad", globalNormGradient);
  ops.addWidened("LRN", [](Node &n) {
    return n[0] * pow(responseNorm(n, n[0]), -n.floatAttr("beta"));
  });
  ops.addWidened("LRNGrad", responseNormGradient);
}

} // namespace statelift::lowering
