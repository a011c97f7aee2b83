// The engine: StableHLO to native code. It knows nothing of TensorFlow.
#pragma once

#include "Support/Error.h"
#include "Support/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::engine {

class Executable {
public:
  /// Compiles a function of static shapes, and may change it. The executable
  /// keeps no reference to it. Throws Error.
  explicit Executable(func::FuncOp function);
  ~Executable();

  /// Where a call finds each argument, and then puts each result. A result that
  /// aliases an argument is written there, and its own entry is not used.
  MutableArrayRef<void *> addresses();

  /// Runs one call. Calls must not overlap. Throws Error if a check fails.
  void run();

  /// The aliased arguments that a failed call may leave partly updated.
  ArrayRef<unsigned> exposedArguments() const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace statelift::engine
