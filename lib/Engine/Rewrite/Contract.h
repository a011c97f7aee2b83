// What a library.contract op holds, in the form that it is built and run in.
#pragma once

#include "Dialect/Library/Ops.h"
#include "Engine/Plan/LibraryCalls.h"
#include "Exec/Kernels/Contraction.h"

namespace statelift::library {

struct Contract {
  static Contract of(ContractOp op);
  Value emit(OpBuilder &builder, Location loc, Type result) const;

  Value lhs, rhs;
  SmallVector<Nest, 1> nests;
  Epilogue epilogue;
  /// The operands of the epilogue's steps.
  SmallVector<Value> extras;
  /// The padding around the result, if it has any.
  Shape low, high;
};

/// Has `contract` take over from the ops that follow `result`, as far as it
/// can. Gives the last result that it then stands for.
Value absorbUsers(Contract &contract, Value result);

/// Whether a call may keep a packed form of the operand.
bool isWeight(Value operand);

engine::LibraryCall makeContraction(ContractOp op);

} // namespace statelift::library
