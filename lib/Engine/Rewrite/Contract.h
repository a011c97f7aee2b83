// The contents of a library.contract op, in a form that is easy to build on.
#pragma once

#include "Dialect/StableHLO/Ops.h"
#include "Engine/Rewrite/Epilogue.h"
#include "Exec/Kernels/Widening.h"

namespace statelift::engine {

/// In the order of exec::Widening.
inline constexpr StringLiteral kWideningNames[] = {"cast", "scale", "shift",
                                                   "affine", "none"};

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
  Epilogue epilogue;
  /// The padding around the result, if it has any.
  Sizes low, high;
};

/// Returns the dimensions of operand `side` that are neither summed nor
/// batched.
Shape freeDimensions(hlo::DotGeneralOp dot, unsigned side);

/// Describes a product, whatever its size. It may emit a copy of an operand.
Contract describe(hlo::DotGeneralOp dot);

/// Moves into each library.contract and library.convolve as many as it can of
/// the ops that follow it.
void absorbUsers(func::FuncOp function);

} // namespace statelift::engine
