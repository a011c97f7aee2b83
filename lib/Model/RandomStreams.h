#pragma once

#include "Runtime/Variables.h"
#include "Support/Mlir.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

/// Gives each stateful random op the handle of a variable, as its first
/// operand, that holds its place in its stream. The variable's key is `_rng/`
/// and what `nameOf` gives for the op.
void addRandomStreams(ModuleOp module, Variables &variables,
                      function_ref<std::string(Operation *)> nameOf);

} // namespace statelift
