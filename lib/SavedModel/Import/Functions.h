#pragma once

#include "SavedModel/Graph/FunctionLibrary.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// Imports the functions that `root` reaches into its module, each pruned to
/// what its results and control outputs need. Throws Error.
void importCallees(func::FuncOp root, const FunctionLibrary &library);

} // namespace statelift
