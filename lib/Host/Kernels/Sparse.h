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
    for (int64_t coordinate : index)
      indices.push_back(coordinate);
    ++size;
  }
  /// Keeps the first `count` of the entries that `indices` has.
  void truncate(int64_t count) {
    indices.resize(count * rank());
    size = count;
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

/// Returns the sign of the row-major order of two indices of one rank. It takes
/// no branch by their values, which could not be predicted.
inline int compareIndices(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  int order = 0;
  for (size_t axis = 0; axis < a.size(); ++axis)
    order += (order == 0) * ((a[axis] > b[axis]) - (a[axis] < b[axis]));
  return order;
}

/// Calls `use` with each index that either of two ordered patterns has, and its
/// entry in each of them, or `kNoSlice`.
template <typename Use>
void merge(const SparsityPattern &a, const SparsityPattern &b, Use use) {
  for (int64_t i = 0, j = 0; i < a.size || j < b.size;) {
    int order = i == a.size ? 1 : j == b.size ? -1 : compareIndices(a[i], b[j]);
    bool inA = order <= 0, inB = order >= 0;
    use((inA ? a : b)[inA ? i : j], inA ? i : kNoSlice, inB ? j : kNoSlice);
    i += inA;
    j += inB;
  }
}

/// Reads the three inputs at `first`, `step` apart, and throws Error unless
/// their shapes agree. The indices may be out of order, or out of bounds.
SparsityPattern readPattern(KernelCall &call, int64_t first, int64_t step = 1);

void addCrossKernels(KernelTable &ops);
void addSetKernels(KernelTable &ops);

} // namespace statelift::host
