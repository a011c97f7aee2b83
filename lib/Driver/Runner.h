#pragma once

#include "Driver/Environment.h"
#include "Engine/Compilation.h"
#include "Lowering/Lowering.h"
#include "State/Journal.h"

#include <list>

namespace statelift {

/// Runs a pure function on the engine, and keeps its code for each set of
/// shapes. Threads may use it at once.
class Runner {
public:
  /// What one argument of the function is given.
  struct Operand {
    /// Null for a variable that has no value, and needs none.
    const Tensor *tensor = nullptr;
    /// The variable that the argument's aliased result goes to, if it has one.
    Variable *updated = nullptr;
    /// As in exec::CallOptions.
    exec::DerivedValues *derived = nullptr;
  };
  using Operands = SmallVector<Operand, 16>;
  using Results = SmallVector<Tensor, 4>;
  /// Why some operands lead to no static shapes, or null.
  using Problem = std::shared_ptr<const lowering::NotStatic>;

  /// The function, whose control flow is StableHLO's, must outlive the runner.
  /// `endsCall` says that nothing can fail once it has run.
  Runner(func::FuncOp function, Environment &environment, bool endsCall);
  ~Runner();

  bool updates(unsigned argument) const {
    return arguments[argument].updatedBy.has_value();
  }
  /// The operand that passes a variable as `argument`.
  Operand pass(Variable &variable, unsigned argument) const;

  /// Updates the variables, and adds to `outputs` the results that are not
  /// aliased. If it gives a problem, nothing has changed. Throws Error.
  [[nodiscard]] Problem run(ArrayRef<Operand> operands, Results &outputs,
                            Journal &journal, int threads);
  /// Does as `run` does with all the function's results, computed elsewhere.
  void deliver(MutableArrayRef<Tensor> tensors, ArrayRef<Operand> operands,
               Results &outputs, Journal &journal) const;

private:
  struct Argument {
    std::optional<unsigned> updatedBy;
    bool isWriteOnly = false;
    /// A shape has been found to depend on its value.
    bool decidesShape = false;
  };
  struct Result {
    std::optional<unsigned> updates;
    bool isString = false;
  };
  struct Code;
  struct Scratch;

  /// The code to try for a call.
  struct Choice {
    std::shared_ptr<Code> code;
    Problem problem;
    /// It has just been compiled, for these very operands.
    bool isNew;
  };

  /// `wrong` has the guesses that this call has proved wrong so far.
  Choice codeFor(ArrayRef<Operand> operands, ArrayRef<exec::WrongGuess> wrong);
  std::shared_ptr<Code> build(ArrayRef<Operand> operands, bool isTailored);
  OwningOpRef<func::FuncOp> lower(func::FuncOp source,
                                  ArrayRef<Operand> operands,
                                  std::vector<ArgumentSpec> &specs);
  func::FuncOp scratchCopy(size_t addedBytes);
  /// Does as `run` does. If it gives a wrong guess, nothing has changed.
  std::optional<exec::WrongGuess> tryCode(Code &code,
                                          ArrayRef<Operand> operands,
                                          Results &outputs, Journal &journal,
                                          int threads);
  Problem giveUp(Code &code, const Guess &guess);

  func::FuncOp function;
  Environment &environment;
  std::vector<Argument> arguments;
  std::vector<Result> results;
  bool savesAllWrites;

  std::mutex mutex;
  /// The last one used is first.
  std::list<std::shared_ptr<Code>> cache;
  int64_t numBuilds = 0;
  std::unique_ptr<Scratch> scratch;
};

} // namespace statelift
