#pragma once

#include "Dialect/Statelift/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// For each result of `function`, the argument that it replaces, or null.
inline SmallVector<Value> donorsOf(func::FuncOp function) {
  SmallVector<Value> donors(function.getNumResults());
  for (BlockArgument argument : function.getArguments())
    if (auto result = aliasedResult(function, argument.getArgNumber()))
      donors[*result] = argument;
  return donors;
}

} // namespace statelift
