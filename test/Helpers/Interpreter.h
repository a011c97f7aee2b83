// A reference for what programs over scalar variables mean. It uses none of the
// analyses that the passes rest on.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

#include <array>
#include <vector>

namespace statelift::testing {

/// Those called v0 and v1, then the two that @main is given.
inline constexpr std::array kInitialVariables{5, 18, 43, 76};
inline constexpr std::array kNumbersOfMain{7, 10};

/// Runs @main on fixed inputs, and gives its results and then the final values
/// of the variables. `schedule` seeds the order in which graphs run their
/// nodes. Throws Error if the program has no meaning, or does not end.
std::vector<int32_t> interpret(ModuleOp module, unsigned schedule);

} // namespace statelift::testing
