// The rows of a ragged tensor, as where each starts and the last one ends.
#pragma once

#include "Host/Kernels/Kernel.h"

namespace statelift::host {

/// Throws Error unless they rise from 0 to at most `numValues`.
Shape readSplits(KernelCall &call, int64_t input, int64_t numValues);
/// The same, but no value may be left after the last row.
Shape readFullSplits(KernelCall &call, int64_t input, int64_t numValues);
/// The splits of values that have these rows, which must be in order.
Shape splitsOfRows(ArrayRef<int64_t> rows, int64_t numRows);
Shape uniformSplits(int64_t numRows, int64_t length);
int64_t longestRow(const Shape &splits);

} // namespace statelift::host
