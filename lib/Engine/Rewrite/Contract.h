// The contents of a library.contract op, in a form that is easy to build on.
#pragma once

#include "Dialect/Library/Ops.h"
#include "Exec/Kernels/NestProduct.h"
#include "statelift/Tensor.h"

namespace statelift::engine {

using exec::EpilogueStep;
using exec::Nest;

struct Contract {
  static Contract of(library::ContractOp op);
  Value emit(OpBuilder &builder, Location loc, Type result) const;

  Value lhs, rhs;
  std::vector<Nest> nests;
  exec::Epilogue epilogue;
  /// The operands of the epilogue's steps.
  SmallVector<Value> extras;
  /// The padding around the result, if it has any.
  Shape low, high;
};

/// Adds to `contract` as many as it can of the ops that follow `result`.
/// Returns the result of the last of those, which the contract now computes.
Value absorbUsers(Contract &contract, Value result);

} // namespace statelift::engine
