// Sparse tensors, as their kernels read and build them.
#pragma once

#include "Host/Kernels/Selections.h"

namespace statelift::host {

/// The shape and the indices of a sparse tensor, without its values.
struct SparsityPattern {
  int64_t rank() const { return std::ssize(shape); }
  ArrayRef<int64_t> operator[](int64_t entry) const {
    return ArrayRef(indices).slice(entry * rank(), rank());
  }
  void append(ArrayRef<int64_t> index) {
    llvm::append_range(indices, index);
    ++size;
  }

  void requireInBounds() const;
  /// Throws Error unless the indices are in row-major order, with no repeats.
  void requireOrdered() const;

  Tensor indexTensor() const {
    return integerTensor(DType::Int64, {size, rank()}, indices);
  }
  /// Returns the three results that make a sparse tensor: indices, values and
  /// shape.
  Data with(const Tensor &values) const {
    return {indexTensor(), values, integerVector(shape)};
  }

  Shape shape;
  Shape indices;
  int64_t size = 0;
};

/// Reads the three inputs at `first`, `step` apart, and throws Error unless
/// their shapes agree. The indices may be out of order, or out of bounds.
SparsityPattern readPattern(KernelCall &call, int64_t first, int64_t step = 1);

void addCrossKernels(KernelTable &ops);
void addSetKernels(KernelTable &ops);

} // namespace statelift::host
