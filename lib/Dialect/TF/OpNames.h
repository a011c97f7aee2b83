#pragma once

#include "IR/Mlir.h"

namespace statelift::tf {

/// Returns the sorted names of all the ops that `lookupOp` knows.
std::vector<StringRef> namesOfAllOps();

} // namespace statelift::tf
