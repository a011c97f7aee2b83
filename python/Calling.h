// Calling a signature. This is the hot path, on which a tenth of a microsecond
// is measurable.
#pragma once

#include "statelift/Model.h"

#include <nanobind/nanobind.h>

namespace statelift::python {

nanobind::dict call(Signature &signature, const nanobind::args &positional,
                    const nanobind::kwargs &inputs);

} // namespace statelift::python
