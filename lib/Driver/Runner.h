#pragma once

#include "Driver/Specializations.h"

namespace statelift {

/// Runs a pure function on the engine, and writes its aliased results to the
/// call's variables. Threads may use it at once.
class Runner {
public:
  using Operands = SmallVector<Operand, 16>;
  using Results = std::vector<Tensor>;

  /// The function, whose control flow is StableHLO's, must outlive the runner.
  /// `endsCall` says that nothing can fail once it has run.
  Runner(func::FuncOp function, Compiler &compiler, bool endsCall);

  bool updates(unsigned argument) const {
    return arguments[argument].updatedBy.has_value();
  }
  /// Returns the operand that passes a variable as `argument`. It is valid
  /// until the variable is written.
  Operand pass(const Variable &variable, unsigned argument, Call &call) const;

  /// Updates the variables, and appends to `outputs` the results that are not
  /// aliased. If it returns a problem, nothing has changed. Throws Error or
  /// Restart.
  [[nodiscard]] Problem run(MutableArrayRef<Operand> operands, Results &outputs,
                            Call &call, int threads);
  /// Hands out the function's results as `run` does, for a caller that has
  /// computed them in another way.
  void deliver(MutableArrayRef<Tensor> tensors, ArrayRef<Operand> operands,
               Results &outputs, Call &call) const;

private:
  struct Argument {
    std::optional<unsigned> updatedBy;
    bool isWriteOnly = false;
  };
  struct Result {
    std::optional<unsigned> updates;
    bool isString = false;
  };

  struct Bindings;

  /// Runs one code. If it returns a wrong guess, nothing has changed.
  std::optional<exec::WrongGuess> tryCode(const Code &code,
                                          MutableArrayRef<Operand> operands,
                                          Bindings &bindings, Results &outputs,
                                          Call &call, int threads) const;

  std::vector<Argument> arguments;
  std::vector<Result> results;
  Specializations specializations;
};

} // namespace statelift
