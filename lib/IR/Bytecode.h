// Moving IR from one context to another.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

std::string toBytecode(Operation *op);

/// Reads what `toBytecode` wrote, and wraps it in a module unless it is one.
/// The IR is not verified again.
OwningOpRef<ModuleOp> fromBytecode(StringRef bytecode, MLIRContext &context);

} // namespace statelift
