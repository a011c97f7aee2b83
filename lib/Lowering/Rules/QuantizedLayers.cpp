// The ops that compute on quantized tensors. Each gives its result's levels,
// and then the two ends of their range.

#include "Lowering/Builder/Library.h"
#include "Lowering/Builder/StrictFloat.h"
#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Quantized.h"

namespace statelift::lowering {
namespace {

/// Returns the range of input `tensor`, which starts at input `low`.
QuantizedRange rangeOf(Node &n, int64_t tensor, int64_t low) {
  return QuantizedRange::ofInputs(n, low, n[tensor].dtype());
}

/// Returns the range of an op's one tensor, which is its last two inputs.
QuantizedRange soleRange(Node &n) { return rangeOf(n, 0, -2); }

QuantizedRange symmetricRange(const Expr &reach) {
  return {-reach, reach, DType::Int32};
}

/// The first two inputs of an op, whose ranges follow them.
struct Operands {
  explicit Operands(Node &n)
      : n(n), ranges{rangeOf(n, 0, 2), rangeOf(n, 1, 4)} {}

  /// Returns an input's levels, counted from that of zero.
  Expr centred(int64_t side, DType dtype) const {
    const QuantizedRange &range = ranges[side];
    requireQuantized(text("its input ", side), range.dtype, DType::UInt8);
    requireAtRunTime(range.high > range.low, "the range from ", range.low,
                     " to ", range.high, " is empty");
    return convert(n[side], dtype) - convert(range.levelOf(0), dtype);
  }

  /// Returns the results for products of centred levels, or sums of those.
  Exprs withProducts(const Expr &levels) const {
    auto step = [](const QuantizedRange &range) {
      return strictQuotient(range.high - range.low, UINT8_MAX);
    };
    return symmetricRange(step(ranges[0]) * step(ranges[1]) *
                          -leastLevel(DType::Int32))
        .with(levels);
  }

  /// Returns a range for sums, which is `room` times as wide as the inputs
  /// need.
  QuantizedRange sumRange(int room) const {
    auto reach = [](const QuantizedRange &range) {
      return max(abs(range.low), abs(range.high));
    };
    return symmetricRange(max(reach(ranges[0]), reach(ranges[1])) * room);
  }

  Node &n;
  std::array<QuantizedRange, 2> ranges;
};

/// The engine has fast products only of floats, and float64 holds these sums
/// exactly.
Exprs contract(Node &n, const Delegate &product) {
  DType dtype = isForEngine(n.emit) ? DType::Float64 : DType::Int32;
  Operands operands(n);
  return operands.withProducts(
      product({operands.centred(0, dtype), operands.centred(1, dtype)}));
}

Exprs multiplyElements(Node &n) {
  Operands operands(n);
  return operands.withProducts(operands.centred(0, DType::Int32) *
                               operands.centred(1, DType::Int32));
}

/// TensorFlow rounds the width of a tensor's levels to a whole number of the
/// sum's, but converts a single number exactly.
Exprs addElements(Node &n) {
  Operands operands(n);
  QuantizedRange sum = operands.sumRange(1 << 14);
  auto converted = [&](int64_t side, bool isSingle) {
    const QuantizedRange &range = operands.ranges[side];
    requireQuantized(text("its input ", side), range.dtype, DType::UInt8);
    auto levelOf = [&](Term level) {
      return convert(sum.levelOf(range.valueOf(level)), DType::Int32);
    };
    return isSingle ? levelOf(n[side])
                    : levelOf(0) + convert(n[side], DType::Int32) *
                                       (levelOf(1) - levelOf(0));
  };
  bool isFirstSingle = n[0].count().is(1);
  return sum.with(converted(0, isFirstSingle) +
                  converted(1, !isFirstSingle && n[1].count().is(1)));
}

Exprs addBias(Node &n) {
  n.requireRanks({kMatrixOrMore});
  requireShapes(n, 1, n[0].extent(-1));
  Operands operands(n);
  QuantizedRange sum = operands.sumRange(1 << 17);
  auto converted = [&](int64_t side) {
    return sum.quantize(operands.ranges[side].dequantize(n[side]));
  };
  return sum.with(converted(0) + converted(1) +
                  convert(sum.levelOf(0), DType::Int32));
}

/// A null `most` leaves the results without an upper bound.
Exprs rectify(Node &n, const Expr &most) {
  QuantizedRange range = soleRange(n);
  Expr levels = max(n[0], convert(range.levelOf(0), range.dtype));
  return range.with(
      most ? min(levels, convert(range.levelOf(most), range.dtype)) : levels);
}

/// The elements are pooled as `dtype`, and an average is truncated.
Exprs pool(Node &n, StringRef name, DType dtype) {
  n.requireRanks({4});
  return soleRange(n).with(Delegate(n, name).passing(
      {"ksize", "strides", "padding"})({convert(n[0], dtype)}));
}

/// The `count` tensors start at input `first`, and their lows and then their
/// highs are the last inputs.
Exprs concatenate(Node &n, int64_t first, int64_t axisInput) {
  int64_t count = n.numInputs() / 3;
  DType dtype = n.resultDType();
  std::vector<QuantizedRange> ranges;
  QuantizedRange common{n.emit.scalar(0.0, DType::Float32), n.scalar(-1),
                        dtype};
  for (int64_t i = 0; i < count; ++i) {
    ranges.push_back({n.scalar(i - 2 * count), n.scalar(i - count), dtype});
    common = {min(common.low, ranges[i].low), max(common.high, ranges[i].high),
              dtype};
  }
  if (isSigned(dtype)) {
    common.high = max(abs(common.low), abs(common.high));
    common.low = -common.high;
  }
  Exprs pieces;
  for (int64_t i = 0; i < count; ++i)
    pieces.push_back(select(
        (ranges[i].low == common.low) & (ranges[i].high == common.high),
        n[first + i], common.quantize(ranges[i].dequantize(n[first + i]))));
  return common.with(concat(pieces, n.integer(axisInput)));
}

Exprs instanceNorm(Node &n) {
  n.requireRanks({4});
  QuantizedRange from = soleRange(n);
  requireAtRunTime(from.low < from.high, "the range from ", from.low, " to ",
                   from.high, " is empty");
  Expr step = (from.high - from.low) /
              (greatestLevel(from.dtype) - leastLevel(from.dtype));
  Expr x = convert(n[0], DType::Float32);
  Expr centred = x - reduceMean(x, {1, 2}, Keep);
  Expr variance = square(step) * reduceMean(square(centred), {1, 2}, Keep);
  Expr y = centred * (step * rsqrt(variance + n.floatAttr("variance_epsilon")));

  QuantizedRange to{like(step, n.floatAttr("given_y_min")),
                    like(step, n.floatAttr("given_y_max")), from.dtype};
  if (!n.flag("output_range_given"))
    to = {reduceMin(y, allAxes(y)), reduceMax(y, allAxes(y)), from.dtype};
  to.high = max(to.high, to.low + n.floatAttr("min_separation"));
  return to.with(to.quantize(y));
}

/// Each of the five tensors is followed by its range. TensorFlow multiplies in
/// the levels of the result, whose range is fixed.
Exprs batchNorm(Node &n) {
  enum : uint8_t { Images = 0, Mean = 3, Variance = 6, Beta = 9, Gamma = 12 };
  n.requireRanks({4});
  requireShapes(n, {Mean, Variance, Beta, Gamma}, n[Images].extent(-1));
  auto values = [&](int64_t input) {
    return rangeOf(n, input, input + 1).valueOf(n[input]);
  };
  Expr factor = 1 / sqrt(values(Variance) + n.floatAttr("variance_epsilon"));
  if (n.flag("scale_after_normalization"))
    factor = factor * values(Gamma);
  Expr offset = values(Beta) - strictProduct(values(Mean), factor);
  QuantizedRange to = symmetricRange(n.emit.scalar(0x1p20, DType::Float32));
  Expr scaled = strictQuotient(to.levelOf(values(Images)) * to.levelOf(factor),
                               to.levelOf(1));
  return to.with(convert(scaled, DType::Int32) +
                 convert(to.levelOf(offset), DType::Int32));
}

} // namespace

void addQuantizedLayerRules(RuleTable &ops) {
  ops.add("QuantizedConv2D", [](Node &n) {
    n.requireRanks({4, 4});
    return contract(
        n, Delegate(n, "Conv2D").passing({"strides", "padding", "dilations"}));
  });
  ops.add("QuantizedMatMul", [](Node &n) {
    return contract(
        n, Delegate(n, "MatMul").passing({"transpose_a", "transpose_b"}));
  });
  ops.add("QuantizedMul", multiplyElements);
  ops.add("QuantizedAdd", addElements);
  ops.add("QuantizedBiasAdd", addBias);
  ops.add("QuantizedRelu", [](Node &n) { return rectify(n, {}); });
  ops.add("QuantizedRelu6", [](Node &n) {
    return rectify(n, n.emit.scalar(6.0, DType::Float32));
  });
  ops.add("QuantizedReluX", [](Node &n) { return rectify(n, n.scalar(1)); });
  ops.add("QuantizedMaxPool",
          [](Node &n) { return pool(n, "MaxPool", n[0].dtype()); });
  ops.add("QuantizedAvgPool",
          [](Node &n) { return pool(n, "AvgPool", DType::Int32); });
  ops.add("QuantizedReshape", [](Node &n) {
    return soleRange(n).with(Delegate(n, "Reshape")({n[0], n[1]}));
  });
  ops.add("QuantizedConcat", [](Node &n) { return concatenate(n, 1, 0); });
  ops.add("QuantizedConcatV2",
          [](Node &n) { return concatenate(n, 0, n.numInputs() / 3); });
  ops.add("QuantizedInstanceNorm", instanceNorm);
  ops.add("QuantizedBatchNormWithGlobalNormalization", batchNorm);
}

} // namespace statelift::lowering
