#pragma once

#include "Exec/Kernels/LibraryKernel.h"
#include "Exec/Kernels/NestProduct.h"

namespace statelift::exec {

/// A product or a convolution, with the elementwise steps and the padding after
/// it. Its operands are the two factors, and those of the epilogue's steps.
struct Contraction {
  /// Float32 or Float64.
  DType dtype;
  /// Each nest writes its own elements of the result.
  std::vector<Nest> nests;
  Epilogue epilogue;
  /// The result's shape, with its padding.
  Shape shape;
  /// The zeros before and after each dimension. Both are empty for no padding.
  Shape low, high;
  /// Whether the packed form of a weight is cached. It is not where each size
  /// would have its own.
  bool keepsPackedRhs = true;
};

std::unique_ptr<LibraryKernel> makeKernel(const Contraction &contraction);

} // namespace statelift::exec
