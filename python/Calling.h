// Calling a signature. This is the hot path, on which a tenth of a microsecond
// is measurable.
#pragma once

#include "statelift/Model.h"

#include <nanobind/nanobind.h>

namespace statelift::python {

nanobind::dict call(Signature &signature, const nanobind::args &positional,
                    const nanobind::kwargs &inputs);

/// Does the same as the type's tp_call. Through `__call__`, Python and nanobind
/// would take the dict of inputs apart and build it again.
PyObject *callFromSlot(PyObject *self, PyObject *positional,
                       PyObject *inputs) noexcept;

} // namespace statelift::python
