// Fake quantization: rounding floats to the values that quantizing them would
// give.

#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Quantized.h"

namespace statelift::lowering {
namespace {

/// A range that has been moved a little, so that zero is one of its levels.
struct NudgedRange {
  NudgedRange(Node &n, const Expr &low, const Expr &high) {
    int64_t bits = n.intAttr("num_bits");
    require(2 <= bits && bits <= 16, ErrorKind::Unsupported,
            "its num_bits must be from 2 to 16");
    int least = n.flag("narrow_range");
    int most = (1 << bits) - 1;
    step = strictQuotient(high - low, most - least);
    inverseStep = (most - least) / (high - low);
    Expr zero =
        floor(clamp(least - strictQuotient(low, step), least, most) + 0.5);
    min = strictProduct(least - zero, step);
    max = (most - zero) * step;
    isUnset = (low == 0) & (high == 0);
  }

  /// A number halfway between two levels rounds differently when it is divided
  /// by the step than when it is multiplied by the step's inverse. TensorFlow's
  /// kernels differ in that, so `divides` says which to do.
  Expr quantize(const Expr &x, bool divides) const {
    auto inSteps = [&](const Expr &y) {
      return divides ? strictQuotient(y, step) : strictProduct(y, inverseStep);
    };
    Expr level = floor(inSteps(clamp(x, min, max) - min) -
                       floor(inSteps(-min) + 0.5) + 0.5);
    return select(isUnset, 0, level * step);
  }

  Expr min, max, step, inverseStep, isUnset;
};

NudgedRange rangeOfAttributes(Node &n) {
  double low = n.floatAttr("min");
  double high = n.floatAttr("max");
  require(low < high, ErrorKind::Unsupported,
          "its min must be less than its max");
  return {n, n.emit.scalar(low, DType::Float32),
          n.emit.scalar(high, DType::Float32)};
}

/// Returns the range given by the last two inputs, which applies to the input
/// before them.
NudgedRange rangeOfInputs(Node &n) {
  requireShapes(n, {n.numInputs() - 2, n.numInputs() - 1},
                n.name().contains("PerChannel") ? Sizes{n[-3].extent(-1)}
                                                : Sizes{});
  return {n, n[-2], n[-1]};
}

/// The gradient flows to the input where that is within the range, and
/// otherwise to the range's nearer end. It is multiplied by a mask, as in
/// TensorFlow, so that a NaN in it reaches all three results.
Exprs fakeQuantGradients(Node &n, const NudgedRange &range) {
  requireAlike(n, {0, 1});
  Expr x = n[1];
  Shape summed = Dims(allAxes(x)).drop_back(range.min.rank());
  auto ofEnd = [&](const Expr &mask) {
    return select(range.isUnset, 0, reduceSum(timesMask(n[0], mask), summed));
  };
  return {
      timesMask(n[0], ((x >= range.min) & (x <= range.max)) | range.isUnset),
      ofEnd(x < range.min), ofEnd(x > range.max)};
}

/// Returns the axes along which all elements have the same range.
Shape sharedAxes(Node &n, const Expr &x) {
  int64_t axis = n.intAttr("axis");
  require(axis >= -1, ErrorKind::Unsupported, "its axis is ", axis,
          ", but must be -1 or more");
  return axis == -1 ? allAxes(x) : hlo::otherDimensions(x.rank(), x.axis(axis));
}

/// Broadcasts one end of the ranges to the shape of `x`.
Expr alongAxis(Node &n, const Expr &end, const Expr &x) {
  Shape axes = hlo::otherDimensions(x.rank(), sharedAxes(n, x));
  require(end.sizes() == x.sizes().pick(axes), "ranges of shape ", end.sizes(),
          " do not fit its axis of the shape ", x.sizes());
  return broadcastInDim(end, x.sizes(), axes);
}

Expr quantizeAndDequantize(Node &n) {
  Expr x = n[0];
  if (n.numInputs() == 4)
    n.requireRanks({0}, 3);
  int64_t bits = n.numInputs() == 4 ? n.integer(3) : n.intAttr("num_bits");
  bool hasSign = n.flag("signed_input");
  require(0 < bits && bits < 63 - hasSign, "its num_bits must be from 1 to ",
          62 - hasSign);
  int64_t most = (int64_t{1} << (bits - hasSign)) - 1;
  int64_t least = hasSign ? -most - 1 + n.flag("narrow_range") : 0;
  n.ignore({"narrow_range"});
  bool isGiven = n.flag("range_given");
  Expr low =
      isGiven ? n[1] : reduceMin(replaceNan(x, kInfinity), sharedAxes(n, x));
  Expr high =
      isGiven ? n[2] : reduceMax(replaceNan(x, -kInfinity), sharedAxes(n, x));
  require(low.sizes() == high.sizes(), "the ends of its range have shapes ",
          low.sizes(), " and ", high.sizes());
  if (isGiven && low.rank() == 0)
    n.emit.check(low <= high, "its input_min {} is above its input_max {}",
                 {low, high});

  // The step is set by the end of the range that needs the larger one.
  double unbounded = largestFinite(x.dtype());
  Expr fromLow = select(low * least > 0, least / low, unbounded);
  Expr fromHigh = select(high * most > 0, most / high, unbounded);
  Expr isLow = fromLow < fromHigh;
  Expr step = select(isLow, low / least, high / most);
  if (isGiven)
    x = clamp(x, alongAxis(n, select(isLow, low, step * least), x),
              alongAxis(n, select(isLow, step * most, high), x));
  Expr scaled = strictProduct(x, alongAxis(n, min(fromLow, fromHigh), x));
  bool roundsUp = n.attr("round_mode") &&
                  n.choice("round_mode", {"HALF_TO_EVEN", "HALF_UP"}) == 1;
  return (roundsUp ? floor(scaled + 0.5) : round(scaled)) *
         alongAxis(n, step, x);
}

} // namespace

void addQuantizationRules(RuleTable &ops) {
  ops.add("FakeQuantWithMinMaxArgs", [](Node &n) {
    return rangeOfAttributes(n).quantize(n[0], /*divides=*/false);
  });
  ops.add("FakeQuantWithMinMaxVars", [](Node &n) {
    return rangeOfInputs(n).quantize(n[0], /*divides=*/true);
  });
  ops.add("FakeQuantWithMinMaxVarsPerChannel", [](Node &n) {
    return rangeOfInputs(n).quantize(n[0], /*divides=*/false);
  });
  ops.add("FakeQuantWithMinMaxArgsGradient", [](Node &n) {
    return fakeQuantGradients(n, rangeOfAttributes(n))[0];
  });
  ops.add("FakeQuantWithMinMaxVarsGradient "
          "FakeQuantWithMinMaxVarsPerChannelGradient",
          [](Node &n) { return fakeQuantGradients(n, rangeOfInputs(n)); });
  ops.add(
      "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4",
      quantizeAndDequantize);
  ops.add("QuantizeAndDequantizeV4Grad", [](Node &n) {
    requireAlike(n, {0, 1});
    Expr inside =
        (n[1] >= alongAxis(n, n[2], n[1])) & (n[1] <= alongAxis(n, n[3], n[1]));
    return Exprs{timesMask(n[0], inside), like(n[2], 0), like(n[3], 0)};
  });
  addQuantizedConversionRules(ops);
  addQuantizedLayerRules(ops);
}

} // namespace statelift::lowering
