// Quantized tensors, which are integers that come with the range of real
// numbers that their dtype spans.
#pragma once

#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

// QuantizedConversions.cpp.

double leastLevel(DType dtype);
double greatestLevel(DType dtype);

/// A range in the mode MIN_FIRST, which all the ops on quantized tensors use.
/// It is moved by less than a level, so that zero is one of its levels.
///
/// TensorFlow converts whole tensors in float32 and single numbers in float64.
/// With 32 bits the two differ by many levels, so both are here.
struct QuantizedRange {
  /// Reads the range of a tensor of `dtype` from input `low` and the next.
  static QuantizedRange ofInputs(Node &n, int64_t low, DType dtype);

  Expr quantize(const Expr &x) const;
  Expr dequantize(const Expr &levels) const;

  /// Returns the float64 level of `x`, which the dtype may not hold.
  Expr levelOf(Term x) const;
  /// Returns the float32 number that a level stands for.
  Expr valueOf(Term level) const;

  /// Returns the three results that make a quantized tensor.
  Exprs with(const Expr &levels) const {
    return {convert(levels, dtype), low, high};
  }

  /// The ends are float32.
  Expr low, high;
  DType dtype;
};

/// Refuses the op unless its input or result `what` has the quantized dtype
/// that `expected` stores.
void requireQuantized(StringRef what, DType dtype, DType expected);

void addQuantizedConversionRules(RuleTable &ops);

// QuantizedLayers.cpp.

void addQuantizedLayerRules(RuleTable &ops);

} // namespace statelift::lowering
