#pragma once

#include "Dialect/Library/Ops.h"

namespace statelift::engine {

/// Writes out what library.derive ops compute, in a form that is the same in
/// any function and any context. It is the whole structure and not a hash, so
/// two derivations with equal recipes are sure to be equal.
class RecipeWriter {
public:
  /// `sources` are the values that the op captures.
  std::string write(library::DeriveOp derive, ArrayRef<Value> sources);

private:
  void define(ValueRange values);
  void append(Region &region);
  template <typename Uniqued>
  void appendPrinted(Uniqued item);

  std::string recipe;
  DenseMap<Value, size_t> numberOf;
  /// The text of each type and attribute so far, since MLIR is slow to print.
  DenseMap<const void *, std::string> printed;
};

} // namespace statelift::engine
