// A reference interpreter for programs over scalar variables. It uses none of
// the analyses that the passes rely on.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

#include <array>
#include <vector>

namespace statelift::testing {

/// The initial values of the variables named v0 and v1, and then of the two
/// that @main takes as arguments.
inline constexpr std::array kInitialVariables{5, 18, 43, 76};
inline constexpr std::array kNumbersOfMain{7, 10};

/// Runs @main on fixed inputs, and returns its results followed by the final
/// values of the variables. `schedule` seeds the order in which graphs run
/// their nodes. Throws Error if the program is invalid, or does not terminate.
std::vector<int32_t> interpret(ModuleOp module, unsigned schedule);

} // namespace statelift::testing
