// Conversions between numpy's arrays and our tensors. They use numpy's own C
// API, which supports bfloat16 and strings, and takes a fraction of a
// microsecond.
#pragma once

#include "statelift/Tensor.h"

#include <nanobind/nanobind.h>

namespace statelift::python {

void importNumpy();

/// Makes `tensor` refer to the elements of `value`, and returns the array that
/// keeps them alive. Throws Error if numpy cannot convert `value` to an array
/// of numbers or strings.
nanobind::object readArray(nanobind::handle value, Tensor &tensor);

/// Converts a numpy dtype to ours.
DType toDType(nanobind::handle dtype);

/// Returns an array that takes over the tensor's memory.
nanobind::object toArray(Tensor tensor);

} // namespace statelift::python
