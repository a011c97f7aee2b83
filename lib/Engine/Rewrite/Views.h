// A contraction reads its operands with any strides, so the transposes,
// reversals and reshapes that lead to them need not be done.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "IR/Attributes.h"

namespace statelift::library {

/// Every element of `storage`, in some order.
struct View {
  /// Sees `value` as having `shape`, and looks through as much as it can.
  static View of(Value value, ArrayRef<int64_t> shape);
  /// The same, from memory that holds `value` itself.
  static View plain(Value value, ArrayRef<int64_t> shape);

  /// Emits a copy that is padded with zeros. It keeps the storage's order.
  View padded(OpBuilder &builder, ArrayRef<int64_t> low,
              ArrayRef<int64_t> high) const;

  Value storage;
  Shape shape, strides;
  int64_t start = 0;
};

} // namespace statelift::library
