// Rounding floats as quantizing them would.

#include "Lowering/Rules/Families.h"

namespace statelift::lowering {
namespace {

/// A range that has been moved a little, so that zero is one of its levels.
struct NudgedRange {
  NudgedRange(Node &n, const Expr &low, const Expr &high) {
    int64_t bits = n.intAttr("num_bits");
    require(2 <= bits && bits <= 16, "its num_bits must be from 2 to 16");
    int least = n.flag("narrow_range");
    int most = (1 << bits) - 1;
    step = (high - low) / (most - least);
    inverseStep = (most - least) / (high - low);
    Expr zero = floor(clamp(least - low / step, least, most) + 0.5);
    min = (least - zero) * step;
    max = (most - zero) * step;
    isUnset = (low == 0) & (high == 0);
  }

  Expr quantize(const Expr &x) const {
    Expr level = floor((clamp(x, min, max) - min) * inverseStep -
                       floor(-min * inverseStep + 0.5) + 0.5);
    return select(isUnset, 0, level * step);
  }

  Expr min, max, step, inverseStep, isUnset;
};

NudgedRange rangeOfAttributes(Node &n) {
  return {n, n.emit.scalar(n.floatAttr("min"), DType::Float32),
          n.emit.scalar(n.floatAttr("max"), DType::Float32)};
}

/// The gradient goes to the input within the range, and to its ends outside.
Exprs fakeQuantGradients(const Expr &gradient, const Expr &x,
                         const NudgedRange &range) {
  Expr below = (x < range.min) & ~range.isUnset;
  Expr above = (x > range.max) & ~range.isUnset;
  Shape summed =
      Dims(allAxes(x)).drop_back(std::min(range.min.rank(), x.rank()));
  return {select(below | above, 0, gradient),
          reduceSum(select(below, gradient, 0), summed),
          reduceSum(select(above, gradient, 0), summed)};
}

/// The axes that share a range.
Shape sharedAxes(Node &n, const Expr &x) {
  int64_t axis = n.intAttr("axis");
  return axis == -1 ? allAxes(x) : hlo::otherDimensions(x.rank(), x.axis(axis));
}

/// One end of the ranges, in the shape of `x`.
Expr alongAxis(Node &n, const Expr &end, const Expr &x) {
  return broadcastInDim(end, x.shape(),
                        hlo::otherDimensions(x.rank(), sharedAxes(n, x)));
}

Expr quantizeAndDequantize(Node &n) {
  Expr x = n[0];
  int64_t bits = n.numInputs() == 4 ? n.integer(3) : n.intAttr("num_bits");
  require(0 < bits && bits < 63, "its num_bits must be from 1 to 62");
  bool hasSign = n.flag("signed_input");
  int64_t most = (int64_t{1} << (bits - hasSign)) - 1;
  int64_t least = hasSign ? -most - 1 + n.flag("narrow_range") : 0;
  n.ignore({"narrow_range"});
  bool isGiven = n.flag("range_given");
  Expr low = isGiven ? n[1] : reduceMin(x, sharedAxes(n, x));
  Expr high = isGiven ? n[2] : reduceMax(x, sharedAxes(n, x));

  // The end that needs the coarser step decides it.
  double unbounded = std::numeric_limits<float>::max();
  Expr fromLow = select(low * least > 0, least / low, unbounded);
  Expr fromHigh = select(high * most > 0, most / high, unbounded);
  Expr isLow = fromLow < fromHigh;
  Expr step = select(isLow, low / least, high / most);
  if (isGiven)
    x = clamp(x, alongAxis(n, select(isLow, low, step * least), x),
              alongAxis(n, select(isLow, step * most, high), x));
  Expr scaled = x * alongAxis(n, min(fromLow, fromHigh), x);
  bool roundsUp = n.attr("round_mode") &&
                  n.choice("round_mode", {"HALF_TO_EVEN", "HALF_UP"}) == 1;
  return (roundsUp ? floor(scaled + 0.5) : round(scaled)) *
         alongAxis(n, step, x);
}

} // namespace

void addQuantizationRules(RuleTable &ops) {
  ops.add("FakeQuantWithMinMaxArgs",
          [](Node &n) { return rangeOfAttributes(n).quantize(n[0]); });
  ops.add("FakeQuantWithMinMaxArgsGradient", [](Node &n) {
    return fakeQuantGradients(n[0], n[1], rangeOfAttributes(n))[0];
  });
  ops.add("FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
          [](Node &n) { return NudgedRange(n, n[1], n[2]).quantize(n[0]); });
  ops.add("FakeQuantWithMinMaxVarsGradient "
          "FakeQuantWithMinMaxVarsPerChannelGradient",
          [](Node &n) {
            return fakeQuantGradients(n[0], n[1], NudgedRange(n, n[2], n[3]));
          });
  ops.add(
      "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
      quantizeAndDequantize);
  ops.add("QuantizeAndDequantizeV4Grad", [](Node &n) {
    Expr outside =
        (n[1] < alongAxis(n, n[2], n[1])) | (n[1] > alongAxis(n, n[3], n[1]));
    return Exprs{select(outside, 0, n[0]), like(n[2], 0), like(n[3], 0)};
  });
}

} // namespace statelift::lowering
