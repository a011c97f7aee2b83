// A contraction reads its operands with any strides, so the transposes,
// reversals and reshapes that lead to them need not be done.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "IR/Attributes.h"

namespace statelift::engine {

/// The elements of a value, as strides over the memory of `storage`.
struct View {
  /// Views `value` as having `shape`, looking through as many reshapes,
  /// transposes and reversals as it can.
  static View of(Value value, const Sizes &shape);
  /// Like `of`, but also looks through the slices of a weight. So one layer of
  /// a stack is read, and packed, where it lies.
  static View ofPart(Value value, const Sizes &shape);
  /// Views `value` as having `shape`, in memory that holds `value` itself.
  static View plain(Value value, const Sizes &shape);

  /// Emits a copy that is padded with zeros. It keeps the storage's order. The
  /// view must cover all of its storage, so it may not come from `ofPart`.
  View padded(OpBuilder &builder, const Sizes &low, const Sizes &high) const;

  Value storage;
  Sizes shape, strides;
  Size start = 0;
};

} // namespace statelift::engine
