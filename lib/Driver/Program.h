#pragma once

#include "State/Variables.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "statelift/Error.h"

namespace statelift {

/// Thrown when a variable cannot be lifted out of a cluster. The program is not
/// at fault, and may still run with that variable on the host.
class CannotLift : public Error {
public:
  using Error::Error;
};

/// A signature that has been through the bridge as one cluster: a pure
/// function, and where its arguments come from and its results go.
class Program {
public:
  struct Argument {
    /// Null for an input of the signature.
    Variable *variable = nullptr;
    unsigned input = 0;
  };

  /// Takes a normalized module, whose variables are all named by their keys.
  /// Throws CannotLift, or another Error.
  Program(OwningOpRef<ModuleOp> module, Variables &variables);

  func::FuncOp function;
  std::vector<Argument> arguments;
  /// Which of the results that are not aliased each output is.
  std::vector<unsigned> outputs;
  /// Variables whose value goes unused, but which must have one.
  std::vector<Variable *> touched;

private:
  void bind(func::FuncOp main, Variables &variables);

  OwningOpRef<ModuleOp> module;
};

/// Runs the passes that `build` adds, and throws their errors: as CannotLift
/// if all are refusals to lift.
void runPipeline(ModuleOp module, function_ref<void(OpPassManager &)> build);

/// The one public function of a module.
func::FuncOp entryOf(ModuleOp module);

} // namespace statelift
