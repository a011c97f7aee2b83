// Lowers tf ops to StableHLO.
#pragma once

#include "Dialect/Statelift/Marks.h"
#include "Lowering/Builder/KnownValues.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// What is known of an argument when its function is lowered.
struct ArgumentSpec {
  DType dtype;
  /// Its open sizes belong to the thread's SizeSpace.
  Sizes shape;
  /// If set, the function is specialized to this value.
  Tensor value;
  /// If set, they take the place of the value's elements, and some are open.
  std::optional<Sizes> elements;
  /// If set, this is the last element of a vector whose others are unknown.
  std::optional<Size> last;
};

/// Lowers a pure function whose control flow is already StableHLO's. The result
/// is named `main`, and is in no module. An argument keeps tf.aliasing_output
/// if the aliased result has its type.
///
/// Throws lowering::NeedsArguments if it could succeed with the values of more
/// arguments, lowering::NotStatic if the function must be split, and Error for
/// any other refusal.
///
/// Strings are represented by int32 indices: 0 is the empty string, and the
/// strings of the arguments are numbered in order from 1. So a string argument
/// becomes an empty tensor, and a string result holds indices.
///
/// `samples` holds the value of each argument in the call that the code is
/// compiled for, from which sizes are guessed. An export passes none.
OwningOpRef<func::FuncOp>
lowerToStableHLO(func::FuncOp function, ArrayRef<ArgumentSpec> arguments,
                 std::optional<ArrayRef<Tensor>> samples = std::nullopt);

} // namespace statelift
