#pragma once

#include "Exec/Kernels/LibraryKernel.h"

namespace statelift::exec {

/// The discrete Fourier transform along the middle axis of an array of three.
struct FourierTransform {
  /// Complex64 or Complex128.
  DType dtype;
  /// The sizes of the signal's axes.
  int64_t outer, length, inner;
  bool isInverse;
  /// Whether the signal is real. Its spectrum is then `length / 2 + 1` long,
  /// and `inner` must be 1.
  bool isReal;
};

std::unique_ptr<LibraryKernel> makeKernel(const FourierTransform &transform);

} // namespace statelift::exec
