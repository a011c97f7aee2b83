// A reference for what programs over scalar variables mean. It uses none of the
// analyses that the passes rest on.
#pragma once

#include "Support/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

#include <vector>

namespace statelift::testing {

/// Runs @main on fixed inputs, and gives its results and then the final values
/// of the variables. `schedule` seeds the order in which graphs run their
/// nodes. Throws Error if the program has no meaning, or does not end.
std::vector<int32_t> interpret(ModuleOp module, unsigned schedule);

} // namespace statelift::testing
