// Which ops statelift can run.
#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"

#include <map>

namespace statelift {

/// Whether `op` can be lowered, or a pass removes it before the lowering.
bool hasRule(Operation *op);

/// Returns a message that lists the ops within `root` that have no rule, or an
/// empty string if there are none. Ops that `isExcused` accepts are left out.
std::string reportMissingRules(Operation *root,
                               function_ref<bool(Operation *)> isExcused = {});

/// The sorted names of the ops in each family, by the family's name.
using OpFamilies = std::map<std::string, std::vector<std::string>>;

OpFamilies opsWithRules();
OpFamilies opsWithHostKernels();

} // namespace statelift
