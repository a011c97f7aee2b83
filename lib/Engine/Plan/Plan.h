// A function as steps over buffers, each of which has its place in memory.
#pragma once

#include "Dialect/Statelift/Guess.h"
#include "Engine/Options.h"
#include "Engine/Plan/Kernel.h"
#include "Engine/Plan/LibraryCalls.h"

namespace statelift::engine {

struct Step {
  enum class Kind : uint8_t {
    Kernels,
    Copy,
    Library,
    Save,
    Check,
    Branch,
    Loop
  };

  Kind kind;
  /// For a branch, its selector, and for a loop its predicate.
  SmallVector<Cell> reads;
  SmallVector<Cell> writes;

  std::vector<Kernel> kernels;
  /// Whether one kernel writes each element of the results, in order.
  bool writesAll = false;
  /// The reads whose memory the kernels can also write to.
  SmallVector<Cell> overwritable;

  /// For a partial write: its indices, if a save can read them.
  SmallVector<Cell> indices;

  /// The index of a check, or of the library call that it makes. A save is one
  /// too, but is short enough to be part of a loop's routine.
  unsigned index = 0;

  /// The branches, or a loop's condition and body.
  std::vector<std::vector<Step>> blocks;
  /// What a loop starts from, and what its blocks see as their arguments.
  SmallVector<Cell> initial;
  SmallVector<Cell> arguments;
  /// What each branch, or a loop's body, leaves for the results.
  std::vector<SmallVector<Cell>> yields;

  /// Adds what the kernels load to `reads` and `overwritable`.
  void addLoadsOfKernels();
};

struct Buffer {
  enum class Home : uint8_t { Arena, Caller, Constant };

  Home home = Home::Arena;
  /// The offset in the arena, the index among the caller's addresses, or the
  /// index among the constants.
  int64_t position = 0;
  int64_t bytes = 0;
};

struct CheckInfo {
  std::string message;
  SmallVector<DType> witnesses;
  std::optional<Guess> guess;
};

struct Plan {
  std::vector<Step> steps;
  /// The value that each cell holds, or holds a copy of.
  std::vector<Value> valueOfCell;
  /// Cells that must share a buffer.
  std::vector<std::pair<Cell, Cell>> ties;
  /// For the next value of a variable or of what a loop carries, the last one.
  DenseMap<Cell, Cell> replaces;

  SmallVector<Cell> arguments;
  SmallVector<Cell> results;
  SmallVector<Cell> constants;
  /// For each argument, whether a result takes its place.
  std::vector<bool> isDonated;
  std::vector<Tensor> constantValues;
  std::vector<LibraryCall> libraryCalls;
  std::vector<CheckInfo> checks;

  // What assignBuffers fills in.
  std::vector<unsigned> bufferOfCell;
  std::vector<Buffer> buffers;
  int64_t arenaBytes = 0;
  /// Whether any step is a save.
  bool savesArguments = false;

  DType dtypeOf(Cell cell) const;
  int64_t bytesOf(Cell cell) const;
  /// Whether a copy has nothing to do.
  bool isFree(const Step &copy) const;
};

/// Plans a prepared function. The plan refers to its values.
Plan planFunction(func::FuncOp function, const CompileOptions &options);

/// Joins kernels that run over the same elements.
void mergeKernels(Plan &plan);

/// Removes as many copies as it can, by having their ends share a buffer, and
/// gives each buffer its place. Then adds the saves that writes in place need.
void assignBuffers(Plan &plan, bool savesAllWrites);

} // namespace statelift::engine
