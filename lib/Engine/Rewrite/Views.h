// A contraction reads its operands with any strides, so the transposes,
// reversals and reshapes that lead to them need not be done.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "IR/Attributes.h"

namespace statelift::engine {

/// The elements of a value, as strides over the memory of `storage`.
struct View {
  /// Views `value` as having `shape`, looking through as many ops as it can.
  static View of(Value value, ArrayRef<int64_t> shape,
                 bool throughSlices = false);
  /// Views `value` as having `shape`, in memory that holds `value` itself.
  static View plain(Value value, ArrayRef<int64_t> shape);

  /// Emits a copy that is padded with zeros. It keeps the storage's order. The
  /// view must cover all of its storage, so it may not look through slices.
  View padded(OpBuilder &builder, ArrayRef<int64_t> low,
              ArrayRef<int64_t> high) const;

  Value storage;
  Shape shape, strides;
  int64_t start = 0;
};

} // namespace statelift::engine
