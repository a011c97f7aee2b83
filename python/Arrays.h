// Between numpy's arrays and our tensors. It uses numpy's own C API, which
// knows bfloat16 and strings, and takes a fraction of a microsecond.
#pragma once

#include "Support/Tensor.h"

#include <nanobind/nanobind.h>

namespace statelift::python {

void importNumpy();

/// A tensor that refers to the memory of `array`, which is set to what numpy
/// makes of `value`. Throws Error if that is no array of numbers or strings.
Tensor toTensor(nanobind::handle value, nanobind::object &array);

/// An array that takes over the tensor's memory.
nanobind::object toArray(Tensor tensor);

} // namespace statelift::python
