// The machine code of one pure function, for each set of shapes.
//
// The first few shapes that a function meets each get kernels of their own. A
// function that meets more is likely to go on doing so, and from then on is
// only lowered and planned, onto kernels that all sizes share.
//
// One set of shapes has several codes where the arguments' values decide the
// size of a window. Each checks its guess of that size before anything else.
#pragma once

#include "Driver/Compiler.h"
#include "Engine/Compilation.h"
#include "Lowering/Lowering.h"

#include <condition_variable>
#include <list>

namespace statelift {

/// What one argument of a function is given.
struct Operand {
  /// Null for a variable that has no value, and needs none.
  const Tensor *tensor = nullptr;
  /// The variable that the argument's aliased result goes to, if it has one.
  const Variable *updated = nullptr;
  /// Null unless it is a variable that the call never writes.
  exec::DerivedValues *derived = nullptr;
};

/// Why some operands lead to no static shapes. Null means that they do.
using Problem = std::shared_ptr<const lowering::NotStatic>;

/// The function, compiled for one set of operands.
struct Code {
  /// Whether these are the very values that its sizes were guessed from.
  bool wasGuessedFrom(ArrayRef<Operand> operands) const;

  std::vector<ArgumentSpec> arguments;
  std::vector<bool> isUnwritten;
  /// Absent for a result that is written over its argument.
  std::vector<std::optional<ArgumentSpec>> results;
  std::vector<Guess> guesses;
  /// The small operands of the call that it was compiled in, if it has guesses.
  std::vector<Tensor> samples;
  std::optional<exec::Executable> executable;
  bool sharesKernels = false;

  // The cache's mutex guards these.
  Problem problem;
  int64_t numCalls = 0;
};

/// A cache of codes that compiles what it lacks. Threads may use it at once.
class Specializations {
public:
  /// The function, whose control flow is StableHLO's, must outlive the cache.
  /// `savesAllWrites` is as in engine::CompileOptions.
  Specializations(func::FuncOp function, Compiler &compiler,
                  bool savesAllWrites);
  ~Specializations();

  /// Returns the code to try, or else why there can be none. `wrong` has the
  /// guesses that this call has proved wrong so far. Throws Error or Restart.
  std::pair<std::shared_ptr<Code>, Problem>
  get(ArrayRef<Operand> operands, ArrayRef<exec::WrongGuess> wrong, Call &call);

  /// Notes that no code for these shapes can get the guess right.
  Problem giveUp(Code &code, const Guess &guess);

private:
  struct Request;
  struct Scratch;
  using Codes = std::list<std::shared_ptr<Code>>;

  Codes::iterator find(ArrayRef<Operand> operands,
                       ArrayRef<exec::WrongGuess> wrong);
  void fulfil(const Request &request);
  std::shared_ptr<Code> compile(const Request &request);
  OwningOpRef<func::FuncOp> lower(func::FuncOp source, const Request &request,
                                  std::vector<ArgumentSpec> &specs);
  func::FuncOp scratchCopyFor(const Request &request);

  func::FuncOp function;
  Compiler &compiler;
  bool savesAllWrites;
  /// For each argument, whether a shape has been found to depend on its value.
  std::vector<std::atomic<bool>> decidesShape;

  /// Guards the next two. It is never held during a compile.
  std::mutex mutex;
  /// The most recently used comes first.
  Codes codes;
  std::list<const Request *> inProgress;
  std::condition_variable progressed;

  // The compiler's mutex guards these.
  int64_t numCompiles = 0;
  std::unique_ptr<Scratch> scratch;
};

} // namespace statelift
