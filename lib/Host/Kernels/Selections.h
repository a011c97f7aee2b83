// What the kernels that pick elements have in common.
#pragma once

#include "Host/Kernels/Kernel.h"

namespace statelift::host {

/// An index for `take` that selects a slice of zeros, or of empty strings.
inline constexpr int64_t kNoSlice = -1;

/// Gathers the slices of `x` at the indices `picks` along `axis`. The caller
/// must have checked the indices.
Tensor take(const Tensor &x, ArrayRef<int64_t> picks, int64_t axis = 0);
/// The absolute value of a number of any kind.
double magnitude(const Scalar &number);
/// Appends the coordinates of the element at `position` in row-major order.
void appendCoordinates(Shape &to, int64_t position, ArrayRef<int64_t> shape);

void addSuppressionKernels(KernelTable &ops);

} // namespace statelift::host
