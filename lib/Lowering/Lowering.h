// From tf ops to StableHLO.
#pragma once

#include "Lowering/Builder/KnownValues.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift {

/// On an op: why it needs values that an earlier cluster must compute.
inline constexpr StringLiteral kNeedsValues = "statelift.needs_values";
/// On an op: why it is not static even so. Then nothing around it is compiled.
inline constexpr StringLiteral kNotStatic = "statelift.not_static";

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
OwningOpRef<func::FuncOp> lowerToStableHLO(func::FuncOp function,
                                           ArrayRef<ArgumentSpec> arguments,
                                           ArrayRef<Tensor> samples = {});

/// Whether `op` can be lowered, or is taken away by a pass before that.
bool hasRule(Operation *op);
/// Whether an op does more with strings than move them, which is all that
/// compiled code can do.
bool needsTextOfStrings(Operation *op);
/// Whether some op keeps a normalized function from being compiled as a whole.
bool needsHost(func::FuncOp function);

/// A report of every op within `root` that has no rule and no excuse, or "".
std::string reportMissingRules(Operation *root,
                               function_ref<bool(Operation *)> isExcused = {});

/// The ops that have rules, by family.
std::map<std::string, std::vector<std::string>> supportedOps();

} // namespace statelift
