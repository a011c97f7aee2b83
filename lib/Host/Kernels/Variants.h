// Lists, optionals and other variants, as the host holds them.
#pragma once

#include "Base/PartialShape.h"
#include "Host/Kernels/Kernel.h"

namespace statelift::host {

struct Container : Variant {
  /// Updates `depth` for an item that is about to be added. Throws Error if
  /// containers would be nested too deeply for their recursive destructors.
  void updateDepthFor(const Datum &item);

  std::vector<Datum> items;
  int depth = 0;
};

/// An item that was never set holds std::monostate, and reads as zeros.
struct List : Container {
  /// Throws Error if there cannot be that many items.
  void resize(int64_t length);
  int64_t length() const { return std::ssize(items); }

  PartialShape itemShape;
  /// The greatest length to which the list may grow, or a negative number if
  /// there is no limit.
  int64_t limit = -1;
  /// Which items of a TensorFlow 1 array a read has cleared. It may be shorter
  /// than the list.
  std::vector<bool> cleared;
};

struct Optional : Container {
  bool hasValue = false;
};

/// A ragged tensor, or a dense one if it has no splits. Its one item is the
/// tensor of its values.
struct Ragged : Container {
  std::vector<Shape> nestedSplits;
};

/// Returns the T that `datum` holds, or null if it holds something else.
template <typename T>
const T *variantAs(const Datum &datum) {
  auto *variant = std::get_if<std::shared_ptr<const Variant>>(&datum);
  return variant ? dynamic_cast<const T *>(variant->get()) : nullptr;
}

/// Throws Error unless `item` is a tensor of `dtype`. If `dtype` is empty,
/// `item` must not be a tensor.
void requireType(const Datum &item, std::optional<DType> dtype);
/// Returns the dtype of a result, or an empty optional for a variant or a
/// handle.
std::optional<DType> dtypeOfResult(Setup &op, unsigned index);

/// Copies `count` rows of `whole`, starting at `first`. Without a `count`, it
/// copies one row, and drops the first axis. The caller must have checked them.
Tensor rowsOf(const Tensor &whole, int64_t first,
              std::optional<int64_t> count = {});

/// The ops that make and read optionals, and those that gradients use on any
/// variant.
void addVariantKernels(KernelTable &ops);

} // namespace statelift::host
