#pragma once

#include "Driver/Compiler.h"

namespace statelift {

/// A signature that has been through the bridge as one cluster: a pure
/// function, and where its arguments come from and its results go.
class WholeProgram {
public:
  struct Argument {
    /// Null for an input of the signature.
    const Variable *variable = nullptr;
    unsigned input = 0;
  };

  /// Takes a normalized module, whose variables are all named by their keys.
  /// Throws CannotLift, or another Error.
  WholeProgram(OwningOpRef<ModuleOp> module, const Variables &variables);

  func::FuncOp function;
  std::vector<Argument> arguments;
  /// For each output, its index among the results that are not aliased.
  std::vector<unsigned> outputs;
  /// The variables that must have a value, even if nothing uses it.
  std::vector<const Variable *> touched;

private:
  void bind(func::FuncOp main, const Variables &variables);

  OwningOpRef<ModuleOp> module;
};

} // namespace statelift
