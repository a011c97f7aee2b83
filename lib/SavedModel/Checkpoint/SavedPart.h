#pragma once

#include "statelift/Tensor.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace statelift {

/// A box within a saved tensor: a slice in the checkpoint, or one part of a
/// partitioned variable. It must lie within the tensor that it is used on.
struct SavedPart {
  bool operator==(const SavedPart &) const = default;

  Shape start, shape;

  Tensor cutFrom(const Tensor &whole) const;
  void pasteInto(const Tensor &whole, const Tensor &part) const;

  /// Calls `visit` for each run of elements that are contiguous in both the
  /// part and the whole, with the run's offset in the part, its offset in the
  /// whole, and its length.
  void
  forEachRow(const Shape &whole,
             llvm::function_ref<void(int64_t, int64_t, int64_t)> visit) const;
};

} // namespace statelift
