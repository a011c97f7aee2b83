// The last stage of an export with open sizes.
#pragma once

#include "Inspect/OpenInputs.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// Rewrites a function with open sizes, which belong to the thread's space, in
/// StableHLO's dynamic types and ops. Our own dialect does not know those, so
/// the function can afterwards only be printed.
///
/// `arguments` has the argument of each of the `inputs`. The conditions on
/// their sizes are tested first. If `error` is null, they become JAX's
/// assertions. Otherwise their messages are added to `errors`, and the uses of
/// `error` get 0, or the position there, from 1, of the first to fail.
void makeDynamic(func::FuncOp function, const OpenInputs &inputs,
                 ArrayRef<Value> arguments, Value error,
                 std::vector<std::string> &errors);

} // namespace statelift
