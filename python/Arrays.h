// Between numpy's arrays and our tensors. It uses numpy's own C API, which
// knows bfloat16 and strings, and takes a fraction of a microsecond.
#pragma once

#include "statelift/Tensor.h"

#include <nanobind/nanobind.h>

namespace statelift::python {

void importNumpy();

/// Has `tensor` refer to the elements of `value`, and gives the array that
/// keeps them alive. Throws Error if numpy makes of it no array of numbers or
/// strings.
nanobind::object readArray(nanobind::handle value, Tensor &tensor);

/// Ours for one of numpy's.
DType toDType(nanobind::handle dtype);

/// An array that takes over the tensor's memory.
nanobind::object toArray(Tensor tensor);

} // namespace statelift::python
