#pragma once

#include "Dialect/Library/Ops.h"
#include "Exec/Kernels/Attention.h"

namespace statelift::engine {

/// The sizes in the result are encoded, as they are in the op's attributes.
exec::Attention parametersOf(library::AttendOp op);

} // namespace statelift::engine
