// Conversions between floats and quantized tensors, and between two ranges.

#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Quantized.h"

namespace statelift::lowering {
namespace {

double numSteps(DType dtype) {
  return greatestLevel(dtype) - leastLevel(dtype);
}

Expr single(const Expr &x) { return convert(x, DType::Float32); }
Expr precise(const Expr &x) { return convert(x, DType::Float64); }

/// Rounds to the nearest integer, with ties away from zero.
Expr roundAway(const Expr &x) {
  Expr whole = floor(abs(x));
  return withSignOf(select(abs(x) - whole >= 0.5, whole + 1, whole), x);
}

/// Returns the float64 width of one level.
Expr stepOf(const QuantizedRange &range) {
  return strictQuotient(precise(range.high - range.low), numSteps(range.dtype));
}

/// Returns the float64 number of levels in a unit, or zero for an empty range.
Expr densityOf(const QuantizedRange &range) {
  return select(range.low == range.high, 0,
                numSteps(range.dtype) / precise(range.high - range.low));
}

/// Returns what the least level stands for.
Expr movedLow(const QuantizedRange &range) {
  Expr step = single(stepOf(range));
  return select(
      range.low == range.high, range.low,
      strictProduct(roundAway(strictQuotient(range.low, step)), step));
}

enum Mode : uint8_t { MinCombined, MinFirst, Scaled };

Mode modeOf(Node &n) {
  return static_cast<Mode>(
      n.choice("mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"}));
}

/// Returns the range in inputs 1 and 2, in a shape that broadcasts along the
/// op's axis.
QuantizedRange rangeAlongAxis(Node &n, DType dtype) {
  int64_t axis = n.intAttr("axis");
  if (axis == -1)
    return QuantizedRange::ofInputs(n, 1, dtype);
  require(axis >= 0, ErrorKind::Unsupported, "its axis is ", axis,
          ", but must be -1 or more");
  requireShapes(n, {1, 2}, n[0].extent(axis));
  Sizes shape = Sizes::filled(n[0].rank() - axis, 1);
  shape[0] = n[0].extent(axis);
  return {reshape(n[1], shape), reshape(n[2], shape), dtype};
}

/// Returns the least level of the mode SCALED.
double leastScaled(Node &n, DType dtype) {
  return leastLevel(dtype) + n.flag("narrow_range");
}

Exprs quantize(Node &n) {
  DType dtype = n.resultDType();
  Mode mode = modeOf(n);
  bool roundsToEven =
      n.choice("round_mode", {"HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"}) == 1;
  require(!roundsToEven || mode == Scaled, ErrorKind::Unsupported,
          "only the mode SCALED can round HALF_TO_EVEN");
  double least = leastScaled(n, dtype);
  QuantizedRange given = rangeAlongAxis(n, dtype);
  requireAtRunTime(~(given.high < given.low), "its min_range ", given.low,
                   " is above its max_range ", given.high);
  // The range is widened to include zero, and to be no single point.
  Expr low = min(given.low, 0);
  Expr leastWidth =
      strictProduct(max(max(abs(given.low), abs(given.high)), 1),
                    like(low, n.floatAttr("ensure_minimum_range")));
  Expr high = max(max(given.high, low + leastWidth), 0);

  Expr levels;
  if (mode == MinFirst) {
    levels = QuantizedRange{low, high, dtype}.quantize(n[0]);
  } else if (mode == MinCombined) {
    Expr steps = strictProduct(clamp(n[0], low, high) - low,
                               single(densityOf({low, high, dtype})));
    levels =
        isSigned(dtype) ? roundAway(steps + leastLevel(dtype)) : steps + 0.5;
  } else {
    // The scale is set by the end of the range that needs the smaller one.
    double most = greatestLevel(dtype);
    double unbounded = largestFinite(DType::Float32);
    Expr scale = min(select(low * least > 0, least / low, unbounded),
                     select(high > 0, most / high, unbounded));
    low = least / scale;
    high = most / scale;
    Expr steps = strictProduct(clamp(n[0], low, high), scale);
    levels = roundsToEven ? round(steps) : roundAway(steps);
  }
  Sizes shape = low.sizes().takeFront(std::min<int64_t>(low.rank(), 1));
  return {convert(levels, dtype), reshape(low, shape), reshape(high, shape)};
}

/// Each mode is written in a form that the engine finds before a product, so
/// that weights stay narrow.
Expr dequantize(Node &n) {
  DType dtype = n[0].dtype();
  Mode mode = modeOf(n);
  double least = leastScaled(n, dtype);
  QuantizedRange range = rangeAlongAxis(n, dtype);
  if (mode == MinFirst)
    return range.dequantize(n[0]);
  if (mode == MinCombined)
    return (single(n[0]) - leastLevel(dtype)) *
               ((range.high - range.low) / numSteps(dtype)) +
           range.low;
  Expr step = range.high / greatestLevel(dtype);
  return single(n[0]) * (isSigned(dtype) ? max(range.low / least, step) : step);
}

/// Returns the range of the qint32 tensor that is input 0.
QuantizedRange wideRange(Node &n) {
  requireQuantized("its input", n[0].dtype(), DType::Int32);
  return QuantizedRange::ofInputs(n, 1, DType::Int32);
}

/// Returns the part of that range, from zero or below, that the elements use.
QuantizedRange usedRange(Node &n) {
  QuantizedRange range = wideRange(n);
  return {min(range.valueOf(reduceMin(n[0], allAxes(n[0]))), 0),
          range.valueOf(reduceMax(n[0], allAxes(n[0]))), DType::UInt8};
}

/// Converts input 0 to the quint8 range `to`. TensorFlow does so in fixed
/// point, with 16 bits of fraction.
Exprs requantize(Node &n, const QuantizedRange &to) {
  constexpr int kFractionBits = 16;
  requireQuantized("its result", n.resultDType(), DType::UInt8);
  QuantizedRange from = wideRange(n);
  Expr width = precise(to.high - to.low);
  auto inLevels = [&](const Expr &x) {
    Expr levels = strictQuotient(
        precise(x) * (numSteps(to.dtype) * (1 << kFractionBits)), width);
    return convert(select(width == 0, 0, levels), DType::Int64);
  };
  Expr offset = inLevels((from.low + from.high) / 2) - inLevels(to.low) +
                (1 << (kFractionBits - 1));
  Expr scaled =
      (convert(n[0], DType::Int64) * inLevels(from.high - from.low)) >> 32;
  return to.with(clamp((scaled + offset) >> kFractionBits, 0, UINT8_MAX));
}

Exprs requantizeAsRequested(Node &n) {
  auto to = QuantizedRange::ofInputs(n, 3, DType::UInt8);
  requireAtRunTime((to.low <= 0) & (to.low <= to.high),
                   "the requested range from ", to.low, " to ", to.high,
                   " must start at zero or below, and be in order");
  return requantize(n, to);
}

} // namespace

double leastLevel(DType dtype) {
  return isSigned(dtype) ? -greatestLevel(dtype) - 1 : 0;
}

double greatestLevel(DType dtype) {
  require(isInteger(dtype) && sizeOf(dtype) <= 4, ErrorKind::Unsupported, dtype,
          " is not a quantized dtype");
  return static_cast<double>(
      llvm::maxUIntN(8 * sizeOf(dtype) - isSigned(dtype)));
}

QuantizedRange QuantizedRange::ofInputs(Node &n, int64_t low, DType dtype) {
  return {n.scalar(low), n.scalar(low + 1), dtype};
}

Expr QuantizedRange::quantize(const Expr &x) const {
  Expr density = single(densityOf(*this));
  Expr offset = roundAway(strictProduct(low, density)) - leastLevel(dtype);
  // TensorFlow stops at the last float32 that the dtype holds.
  constexpr double kMostInInt32 = 0x1p31 - 0x1p7;
  return convert(
      min(roundAway(strictProduct(x, density)) - offset, kMostInInt32), dtype);
}

Expr QuantizedRange::dequantize(const Expr &levels) const {
  Expr step = single(stepOf(*this));
  return single(levels) * step + (movedLow(*this) - leastLevel(dtype) * step);
}

Expr QuantizedRange::levelOf(Term x) const {
  // The ends of a symmetric range lie halfway between two levels, so the last
  // bit of the density decides the level of zero. TensorFlow's is that of a
  // range which is wider by one level.
  double count = numSteps(dtype) + 1;
  Expr width = precise(high - low);
  Expr density = select(
      low == high, 0,
      count / strictProduct(width, like(width, count / numSteps(dtype))));
  Expr value = precise(x.toExpr(low.emitter(), DType::Float32));
  return roundAway(strictProduct(value, density)) -
         roundAway(strictProduct(precise(low), density)) + leastLevel(dtype);
}

Expr QuantizedRange::valueOf(Term level) const {
  Expr steps = precise(level.toExpr(low.emitter(), dtype)) - leastLevel(dtype);
  return single(precise(movedLow(*this)) + strictProduct(steps, stepOf(*this)));
}

void requireQuantized(StringRef what, DType dtype, DType expected) {
  require(dtype == expected, ErrorKind::Unsupported, what, " is q", dtype,
          ", but must be q", expected);
}

void addQuantizedConversionRules(RuleTable &ops) {
  ops.add("QuantizeV2", quantize);
  ops.addWidened("Dequantize", dequantize);
  ops.add("RequantizationRange", [](Node &n) {
    QuantizedRange used = usedRange(n);
    return Exprs{used.low, used.high};
  });
  ops.add("Requantize", requantizeAsRequested);
  ops.add("QuantizeDownAndShrinkRange",
          [](Node &n) { return requantize(n, usedRange(n)); });
}

} // namespace statelift::lowering
