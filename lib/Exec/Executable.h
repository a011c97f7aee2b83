// Runs compiled functions. Nothing in this folder needs MLIR or LLVM.
#pragma once

#include "Base/Checks.h"
#include "Exec/Arenas.h"
#include "Exec/CallOptions.h"
#include "statelift/Error.h"

namespace statelift::exec {

struct Listing;

/// Ends a call that the code was not compiled for. No argument has changed.
class WrongGuess : public Error {
public:
  WrongGuess(const Guess &guess, int64_t actual)
      : Error("a size is not the one that the code was compiled for",
              ErrorKind::Unsupported),
        guess(guess), actual(actual) {}

  Guess guess;
  int64_t actual;
};

/// Ends a call of general code before it begins. A term of a formula may
/// overflow although its value is small, so code for one shape may still serve.
class FormulaOverflow : public Error {
public:
  FormulaOverflow()
      : Error("the sizes are too large for code that serves many shapes",
              ErrorKind::Unsupported) {}
};

/// A listing that many threads may run at once.
class Executable {
public:
  explicit Executable(Listing listing);
  Executable(Executable &&) noexcept;
  Executable &operator=(Executable &&) noexcept;
  ~Executable();

  /// Runs one call. `addresses` holds the address of each argument, and then of
  /// each result. A result that aliases an argument is written over that, and
  /// its own address is not used. Throws Error if a check fails or memory runs
  /// out, WrongGuess, FormulaOverflow, or Cancelled.
  void run(std::span<void *const> addresses, Arenas &arenas,
           const CallOptions &options) const;

private:
  struct Walkers;
  std::unique_ptr<Walkers> walkers;
};

} // namespace statelift::exec
