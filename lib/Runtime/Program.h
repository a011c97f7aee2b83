#pragma once

#include "Lowering/Lowering.h"
#include "Runtime/Variables.h"
#include "mlir/IR/BuiltinOps.h"

namespace statelift {

/// A signature that has been through the bridge: one pure function, and where
/// its arguments come from and its results go.
class Program {
public:
  struct Argument {
    /// Null for an input of the signature.
    Variable *variable = nullptr;
    unsigned input = 0;
    bool isWriteOnly = false;
    /// The result that becomes the variable's value, if any.
    std::optional<unsigned> updatedBy;
  };

  /// Takes a module with one public function, whose variables are all named by
  /// their keys. Throws Error.
  Program(OwningOpRef<ModuleOp> module, Variables &variables);

  /// What the lowering is to be told of `argument`, given the inputs.
  static ArgumentSpec specOf(const Argument &argument,
                             std::span<const Tensor> inputs);

  /// The pruned StableHLO for these arguments. Throws as lowerToStableHLO does.
  OwningOpRef<func::FuncOp> lower(ArrayRef<ArgumentSpec> specs) const;

  std::vector<Argument> arguments;
  /// The result that each of the signature's outputs is.
  std::vector<unsigned> outputs;
  /// Variables whose value goes unused, but which must have one.
  std::vector<Variable *> touched;

private:
  void bind(func::FuncOp main, Variables &variables);

  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
};

/// Runs the passes that `build` adds, and throws their errors.
void runPipeline(ModuleOp module, void (*build)(OpPassManager &));

} // namespace statelift
