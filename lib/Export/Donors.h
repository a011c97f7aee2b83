#pragma once

#include "Dialect/Statelift/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// Returns, for each result of `function`, the argument whose buffer it takes
/// over, or null.
inline SmallVector<Value> donorsOf(func::FuncOp function) {
  SmallVector<Value> donors(function.getNumResults());
  for (BlockArgument argument : function.getArguments())
    if (auto result = aliasedResult(function, argument.getArgNumber()))
      donors[*result] = argument;
  return donors;
}

} // namespace statelift
