#pragma once

#include "SavedModel/Graph/FunctionLibrary.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// Gives each op that applies functions to scalars, such as XlaReduce, a region
/// for each, in place of the attribute that names it. The region holds a call,
/// which is then imported and inlined as any other. Throws Error.
void makeAppliedFunctionsRegions(func::FuncOp function,
                                 const FunctionLibrary &library);

} // namespace statelift
