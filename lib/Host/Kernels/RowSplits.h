// Row splits describe the rows of a ragged tensor: they hold the offset at
// which each row starts, and then the offset at which the last one ends.
#pragma once

#include "Host/Kernels/Kernel.h"

namespace statelift::host {

/// Throws Error for a scalar.
int64_t numRowsOf(const Tensor &values);
/// Reads row splits from an input. Throws Error unless they rise from 0 to at
/// most `numValues`.
Shape readSplits(KernelCall &call, int64_t input, int64_t numValues);
/// As `readSplits`, but the last row must end at exactly `numValues`.
Shape readFullSplits(KernelCall &call, int64_t input, int64_t numValues);
/// Converts the row id of each value to row splits. The ids must be sorted.
Shape splitsOfRows(ArrayRef<int64_t> rows, int64_t numRows);
Shape uniformSplits(int64_t numRows, int64_t length);
int64_t longestRow(const Shape &splits);
/// Returns the coordinates of each value, as the indices of a sparse tensor.
/// `nested` has the splits of each ragged dimension, outermost first. Unless
/// `withRows` is set, the coordinate of the outermost row is left out.
Tensor sparseIndices(ArrayRef<Shape> nested, bool withRows = true);

} // namespace statelift::host
