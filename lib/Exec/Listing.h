// A compiled function, as the data that the walker runs. It refers to nothing
// in the compiler, and its only code is the routines' entry points.
#pragma once

#include "Base/Checks.h"
#include "Base/Profile.h"
#include "Base/SizeProgram.h"
#include "Exec/ArenaLayout.h"
#include "Exec/Constant.h"
#include "Exec/EntryPoint.h"
#include "Exec/Kernels/Attention.h"
#include "Exec/Kernels/Contraction.h"
#include "Exec/Kernels/Depthwise.h"
#include "Exec/Kernels/Factorizations.h"
#include "Exec/Kernels/Fourier.h"
#include "Exec/Kernels/Saves.h"
#include "Exec/Kernels/Scan.h"
#include "Exec/Kernels/Sort.h"
#include "Exec/Kernels/Winograd.h"

namespace statelift::exec {

/// Where an operand lies in memory.
struct Buffer {
  enum class Home : uint8_t { Arena, Caller, Constant, Derived };

  Home home = Home::Arena;
  /// The index among the temporaries, the caller's addresses, the constants, or
  /// the results of all derivations.
  int64_t position = 0;
  /// It is not set for a temporary.
  int64_t bytes = 0;
};

struct Instruction {
  enum class Kind : uint8_t {
    /// Calls the routine of one kernel.
    Kernel,
    /// Calls the routine of a loop of small kernels.
    WholeLoop,
    /// Runs the whole loops in its block at the same time.
    Together,
    /// Copies its first operand to its second.
    Copy,
    Library,
    /// Fails unless its first operand is true. The others are its witnesses.
    Check,
    If,
    Case,
    Loop,
    /// Looks up the results of a derivation, and runs its block if they are not
    /// cached. Its operands are the derivation's sources.
    Derive
  };

  Kind kind;
  /// The index of its first operand among the listing's.
  size_t operands = 0;
  /// The index of its routine, library call, check or derivation.
  size_t index = 0;
  /// The bytes of a copy, or the iterations of a kernel's outermost loop.
  int64_t size = 0;
  /// If not zero, threads may share the iterations out, in multiples of this.
  int64_t grain = 0;
  /// The index of its routine's first free number among the listing's.
  size_t numbers = 0;
  /// The library calls of a whole loop's saves.
  std::vector<size_t> saves;
  /// The branches, or a loop's condition and body. A whole loop has a block for
  /// each of its checks, which reports the failure.
  std::vector<std::vector<Instruction>> blocks;
  Profile::Entry *profile = nullptr;
};

/// The parameters of a precompiled kernel.
using LibraryCall =
    std::variant<Attention, Contraction, Depthwise, Winograd, FourierTransform,
                 Sort, Scan, Lu, Cholesky, TriangularSolve, Qr, Eigh, Svd,
                 SaveAll, SaveWindows>;

struct Check {
  /// It has a `{}` for each witness.
  std::string message;
  std::vector<DType> witnesses;
  std::optional<Guess> guess;
};

/// A computation that reads only constants and unwritten variables.
struct Derivation {
  /// Equal only for derivations that compute the same from the same sources.
  std::string recipe;
  size_t numSources = 0;
  /// The position of its first result, which the others follow.
  int64_t firstResult = 0;
  std::vector<int64_t> resultBytes;
};

/// A number in a listing that each call's open sizes decide.
struct OpenNumber {
  /// How many numbers `visitSizes` visits before it.
  size_t position;
  SizeProgram::Register source;
};

struct Listing {
  std::vector<Instruction> instructions;
  /// The operands of all instructions, end to end.
  std::vector<Buffer> operands;
  /// The free numbers of all routines, end to end.
  std::vector<int64_t> numbers;
  std::vector<LoadedRoutine> routines;
  std::vector<LibraryCall> libraryCalls;
  std::vector<Check> checks;
  std::vector<Derivation> derivations;
  std::vector<std::shared_ptr<Constant>> constants;
  std::vector<Temporary> temporaries;
  /// These are empty unless the code is for many sizes.
  SizeProgram sizeProgram;
  std::vector<OpenNumber> openNumbers;
};

/// Visits each number that may depend on open sizes, beginning with `numbers`.
void visitSizes(Listing &listing, FunctionRef<void(int64_t &)> visit);

} // namespace statelift::exec
