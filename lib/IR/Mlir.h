// Brings MLIR's names into our namespace.
#pragma once

#include "Text/Llvm.h"
#include "mlir/Support/LLVM.h"

namespace statelift {
using namespace mlir;
} // namespace statelift
