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
  static View of(Value value, ArrayRef<int64_t> shape);
  /// Like `of`, but also looks through the slices of a weight. So one layer of
  /// a stack is read, and packed, where it lies.
  static View ofPart(Value value, ArrayRef<int64_t> shape);
  /// Views `value` as having `shape`, in memory that holds `value` itself.
  static View plain(Value value, ArrayRef<int64_t> shape);

  /// Emits a copy that is padded with zeros. It keeps the storage's order. The
  /// view must cover all of its storage, so it may not come from `ofPart`.
  View padded(OpBuilder &builder, ArrayRef<int64_t> low,
              ArrayRef<int64_t> high) const;

  Value storage;
  Shape shape, strides;
  int64_t start = 0;
};

} // namespace statelift::engine
