#pragma once

#include "Exec/Kernels/LibraryKernel.h"

namespace statelift::exec {

/// Running sums or products along the middle axis of an array of three. They
/// take one element at a time, as TensorFlow's do.
struct Scan {
  /// A float or an integer of 32 or 64 bits.
  DType dtype;
  int64_t outer, length, inner;
  bool isProduct;
};

std::unique_ptr<LibraryKernel> makeKernel(const Scan &scan);

} // namespace statelift::exec
