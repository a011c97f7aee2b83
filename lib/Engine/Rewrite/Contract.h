// The contents of a library.contract op, in a form that is easy to build on.
#pragma once

#include "Dialect/Library/Ops.h"
#include "Exec/Kernels/NestProduct.h"
#include "Sizes/Size.h"

namespace statelift::engine {

using exec::EpilogueStep;

// These are as in Exec/Kernels/Nest.h, but their sizes may be open.
struct Offsets {
  Size lhs, rhs, out;
};
struct Axis {
  Size size;
  Offsets step;
};
struct Nest {
  Offsets start;
  std::vector<Axis> axes;
};

struct Contract {
  static Contract of(library::ContractOp op);
  Value emit(OpBuilder &builder, Location loc, Type result) const;

  Value lhs, rhs;
  std::vector<Nest> nests;
  /// The result's channels repeat with this period.
  Size channels;
  std::vector<EpilogueStep> steps;
  /// The operands of the epilogue's steps.
  SmallVector<Value> extras;
  /// The padding around the result, if it has any.
  Sizes low, high;
};

/// Adds to `contract` as many as it can of the ops that follow `result`.
/// Returns the result of the last of those, which the contract now computes.
Value absorbUsers(Contract &contract, Value result);

} // namespace statelift::engine
