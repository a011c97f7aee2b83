// Sparse and ragged tensors, as their kernels read and build them.
#pragma once

#include "Runtime/Host/Selections.h"

namespace statelift::host {

/// Where the entries of a sparse tensor are.
struct Pattern {
  int64_t rank() const { return std::ssize(shape); }
  ArrayRef<int64_t> operator[](int64_t entry) const {
    return ArrayRef(indices).slice(entry * rank(), rank());
  }
  void append(ArrayRef<int64_t> index) {
    llvm::append_range(indices, index);
    ++size;
  }

  Tensor indexTensor() const {
    return integerTensor(DType::Int64, {size, rank()}, indices);
  }
  /// The three results that make a sparse tensor.
  Data with(const Tensor &values) const {
    return {indexTensor(), values, integerVector(shape)};
  }

  Shape shape;
  Shape indices;
  int64_t size = 0;
};

/// Reads the three inputs at `first`, `step` apart, and throws Error unless
/// their shapes agree. The indices may be out of order, or out of bounds.
Pattern readPattern(Call &call, int64_t first, int64_t step = 1);

/// Reads where each row of a ragged tensor starts, and the last one ends.
/// Throws Error unless these rise from 0 to at most `numValues`.
Shape readSplits(Call &call, int64_t input, int64_t numValues);
/// The same, but no value may be left after the last row.
Shape readFullSplits(Call &call, int64_t input, int64_t numValues);
/// The splits of values that have these rows, which must be in order.
Shape splitsOfRows(ArrayRef<int64_t> rows, int64_t numRows);
Shape uniformSplits(int64_t numRows, int64_t length);

void addCrossKernels(KernelTable &ops);
void addSetKernels(KernelTable &ops);

} // namespace statelift::host
