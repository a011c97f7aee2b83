// Calling a signature: the path whose every tenth of a microsecond shows.
#pragma once

#include "statelift/Model.h"

#include <nanobind/nanobind.h>

namespace statelift::python {

nanobind::dict call(Signature &signature, const nanobind::args &positional,
                    const nanobind::kwargs &inputs);

} // namespace statelift::python
