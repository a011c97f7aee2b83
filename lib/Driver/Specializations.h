// The codes of one pure function, and the policy of when to compile which.
//
// The first call gets kernels that are specialized to its shapes, since many
// models never see others. The next shape gets general code, which serves every
// call that passes its guards. A shape that then makes up much of the traffic
// is specialized too. All give the same bits.
//
// One set of shapes has several codes where the arguments' values decide the
// size of a window. Each checks its guess of that size before anything else.
#pragma once

#include "Driver/CodeCompiler.h"

#include <condition_variable>
#include <list>

namespace statelift {

/// A cache of codes that compiles what it lacks. Threads may use it at once.
class Specializations {
public:
  /// The arguments are as for a CodeCompiler.
  Specializations(func::FuncOp function, Compiler &compiler,
                  bool savesAllWrites)
      : environment(compiler.environment),
        codeCompiler(function, compiler, savesAllWrites) {}

  /// Returns the code to try, and binds `sizes` to it. `wrong` has the guesses
  /// that this call has proved wrong so far. Throws Error or Restart.
  std::shared_ptr<const Code> get(ArrayRef<Operand> operands,
                                  ArrayRef<exec::WrongGuess> wrong,
                                  BoundSizes &sizes, Call &call);

  /// Compiles code for the operands, which is for their shapes alone if they
  /// have general code already. Throws Error or Restart.
  void requestCode(ArrayRef<Operand> operands, ArrayRef<exec::WrongGuess> wrong,
                   bool hasGeneralCode, Call &call);

  /// Notes that no code for these operands' shapes can get the guess right.
  Problem giveUp(const Code &code, ArrayRef<Operand> operands,
                 const Guess &guess);

private:
  struct Entry {
    /// Counts a call of general code. Returns whether its sizes have just
    /// become frequent enough to be specialized to.
    bool isNowHot(ArrayRef<int64_t> sizes);

    std::shared_ptr<const Code> code;
    /// The sizes that may be frequent, and how far ahead of others they are.
    std::vector<int64_t> candidate;
    int64_t lead = 0;
  };
  /// The most recently used comes first.
  using Entries = std::list<Entry>;

  struct Request {
    CallSample sample;
    std::vector<exec::WrongGuess> wrong;
    /// The call has general code already.
    bool isHot = false;
  };

  Entry *find(ArrayRef<Operand> operands, ArrayRef<exec::WrongGuess> wrong,
              BoundSizes &sizes);
  static void add(Entries &entries, std::shared_ptr<const Code> code);
  void fulfil(const Request &request);
  CodeCompiler::Kernels kernelsFor(const Request &request);
  void
  compileAhead(const CallSample &sample,
               function_ref<int64_t(size_t dimension, int64_t size)> resize);

  const Environment &environment;
  CodeCompiler codeCompiler;

  /// Guards all that follows. It is never held during a compile.
  std::mutex mutex;
  /// Those for one set of shapes are looked at first.
  Entries exact, general;
  int64_t numCodes = 0;
  bool hasOpenCode = false;
  std::list<const Request *> inProgress;
  std::condition_variable progressed;
};

} // namespace statelift
