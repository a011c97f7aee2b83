// Lists and optionals, as the host holds them.
#pragma once

#include "Base/PartialShape.h"
#include "Host/Kernels/Kernel.h"

namespace statelift::host {

struct Container : Variant {
  /// Notes that `item` is about to be among the items. Throws Error if that
  /// nests containers too deeply to be destroyed by recursion.
  void noteDepthOf(const Datum &item);

  std::vector<Datum> items;
  int depth = 0;
};

/// An item that was never set is nothing, and reads as zeros.
struct List : Container {
  /// Throws Error if there cannot be that many items.
  void resize(int64_t length);
  int64_t length() const { return std::ssize(items); }

  PartialShape itemShape;
  /// The length up to which it may grow, or a negative number.
  int64_t limit = -1;
  /// Which items of a TensorFlow 1 array a read has cleared. It may be shorter
  /// than the list.
  std::vector<bool> cleared;
};

struct Optional : Container {
  bool hasValue = false;
};

/// What `datum` holds, if that is a T.
template <typename T>
const T *variantAs(const Datum &datum) {
  auto *variant = std::get_if<std::shared_ptr<const Variant>>(&datum);
  return variant ? dynamic_cast<const T *>(variant->get()) : nullptr;
}

/// Throws Error unless `item` is a tensor of that dtype or, with no dtype, is
/// no tensor.
void requireType(const Datum &item, std::optional<DType> dtype);
/// The dtype of a result, unless it is a variant or a handle.
std::optional<DType> dtypeOfResult(Setup &op, unsigned index);

/// The ops that make and read optionals, and those that gradients use on any
/// variant.
void addVariantKernels(KernelTable &ops);

} // namespace statelift::host
