#pragma once

#include "Exec/Kernels/LibraryKernel.h"

namespace statelift::exec {

/// The discrete Fourier transform of each row of a complex array.
struct FourierTransform {
  /// Complex64 or Complex128.
  DType dtype;
  /// The number of elements in all, and in a row.
  int64_t count, length;
  bool isInverse;
};

std::unique_ptr<LibraryKernel> makeKernel(const FourierTransform &transform);

} // namespace statelift::exec
