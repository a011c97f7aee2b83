// Which ops and functions need the host, as far as that shows before shapes are
// known.
#pragma once

#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// Whether `op` reads or makes the text of strings. Compiled code can only move
/// strings.
bool needsTextOfStrings(Operation *op);

/// Whether some op keeps a normalized function from being compiled as a whole.
bool needsHost(func::FuncOp function);

} // namespace statelift
