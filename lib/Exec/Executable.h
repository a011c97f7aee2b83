// The engine: StableHLO to native code. It knows nothing of TensorFlow.
#pragma once

#include "Dialect/Statelift/Guess.h"
#include "Engine/Options.h"
#include "Exec/Arenas.h"
#include "IR/Mlir.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "statelift/Error.h"

namespace statelift::engine {

/// Ends a call that the code was not compiled for. No argument has changed.
class WrongGuess : public Error {
public:
  WrongGuess(const Guess &guess, int64_t actual)
      : Error("a size is not the one that the code was compiled for"),
        guess(guess), actual(actual) {}

  Guess guess;
  int64_t actual;
};

class Executable {
public:
  /// Compiles a function of static shapes, and may change it. The executable
  /// keeps no reference to it, nor to its context. Throws Error.
  Executable(func::FuncOp function, const CompileOptions &options);
  ~Executable();

  /// Runs one call. `addresses` has where it finds each argument, and then
  /// where it puts each result. A result that aliases an argument is written
  /// there, and its own entry is not used. Calls may overlap. Throws Error if a
  /// check fails, WrongGuess, or Cancelled.
  void run(ArrayRef<void *> addresses, Arenas &arenas,
           const CallOptions &options);

  /// If not, a call that fails has changed no argument, and needs no logs.
  bool savesArguments() const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace statelift::engine
