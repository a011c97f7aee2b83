#pragma once

#include "Transforms/Merge/MergePlan.h"

namespace statelift {

/// Marks each argument of `function` that is a written variable with the result
/// that replaces it.
void markAliases(func::FuncOp function, ArrayRef<MergedVariable> variables);

} // namespace statelift
