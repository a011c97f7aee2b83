#pragma once

#include "Dialect/TF/Ops.h"

namespace statelift::tf {

/// Emits the tf ops that stand for one node. Like imported ops, they have
/// dtypes and no shapes.
struct NodeBuilder {
  /// Emits an op with one result, whose elements have the type `element`.
  Value op(StringRef name, ValueRange operands, Type element,
           ArrayRef<NamedAttribute> attributes = {}) const;
  /// Emits an op whose one result has the dtype of its first operand.
  Value apply(StringRef name, ValueRange operands,
              ArrayRef<NamedAttribute> attributes = {}) const;

  Value constant(ElementsAttr value) const;
  Value integer(int32_t value) const;
  Value vector(ArrayRef<int32_t> values) const;
  Value string(StringRef value) const;

  /// Fails the call with `message` unless the scalar `condition` is true.
  void assertThat(Value condition, StringRef message) const;

  OpBuilder &builder;
  Location loc;
};

} // namespace statelift::tf
