// From tf ops to StableHLO.
#pragma once

#include "Dialect/Statelift/Marks.h"
#include "Lowering/Builder/KnownValues.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// What is known of an argument when its function is lowered.
struct ArgumentSpec {
  DType dtype;
  Shape shape;
  /// If set, the function is specialized to this value.
  Tensor value;
};

/// The StableHLO form, named `main` and in no module, of a pure function whose
/// control flow is StableHLO's. An argument keeps tf.aliasing_output if that
/// result has its type. Throws Error, lowering::NotStatic, or
/// lowering::NeedsArguments if it would do with more values known.
///
/// An argument of strings becomes an empty one, and a result of strings holds
/// int32 positions: zero for the empty string, then those of each argument's.
///
/// `samples` has, if anything, the value of each argument in the call that the
/// code is for. It is what sizes are guessed from.
OwningOpRef<func::FuncOp>
lowerToStableHLO(func::FuncOp function, ArrayRef<ArgumentSpec> arguments,
                 std::optional<ArrayRef<Tensor>> samples = std::nullopt);

} // namespace statelift
