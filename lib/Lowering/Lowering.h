// From tf ops to StableHLO.
#pragma once

#include "Lowering/Builder/Emitter.h"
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
/// result has its type. Throws Error, or lowering::NeedsArguments if it would
/// do with more values known.
OwningOpRef<func::FuncOp> lowerToStableHLO(func::FuncOp function,
                                           ArrayRef<ArgumentSpec> arguments);

/// A report of every op within `root` that has no rule, or "".
std::string reportMissingRules(Operation *root);

/// The ops that have rules, by family.
std::map<std::string, std::vector<std::string>> supportedOps();

} // namespace statelift
