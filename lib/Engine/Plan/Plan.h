// A function as steps over buffers, each of which has its place in memory.
#pragma once

#include "Engine/Library/Library.h"
#include "Engine/Plan/Kernel.h"

namespace statelift::engine {

/// A value in memory. Those that are given one place share a buffer.
using Cell = unsigned;

struct Step {
  enum class Kind : uint8_t { Kernels, Copy, Library, Check, Branch, Loop };

  Kind kind;
  /// For a branch, its selector, and for a loop its predicate.
  SmallVector<Cell> reads;
  SmallVector<Cell> writes;

  std::vector<Kernel> kernels;
  /// The cell of each value that the kernels load or store.
  llvm::SmallMapVector<Value, Cell, 4> cells;
  /// The reads whose memory the kernels can also write to.
  SmallVector<Cell> overwritable;

  /// The index of a library call or of a check.
  unsigned index = 0;

  /// The branches, or a loop's condition and body.
  std::vector<std::vector<Step>> blocks;
  /// What a loop starts from, and what its blocks see as their arguments.
  SmallVector<Cell> initial;
  SmallVector<Cell> arguments;
  /// What each branch, or a loop's body, leaves for the results.
  std::vector<SmallVector<Cell>> yields;
};

struct Buffer {
  enum class Home : uint8_t {
    /// The caller's: an entry of the table that compiled code is given.
    Table,
    Arena,
    /// Small enough to be tried in registers.
    Stack,
  };

  Home home = Home::Arena;
  /// The index in the table, or the offset in the arena.
  int64_t position = 0;
  int64_t bytes = 0;
};

struct CheckInfo {
  std::string message;
  SmallVector<DType> witnesses;
};

/// The table holds the arguments, the results, the constants, the arena, and
/// last what the engine's callbacks are passed.
struct Plan {
  MLIRContext *context;
  std::vector<Step> steps;
  std::vector<RankedTensorType> typeOfCell;
  /// Cells that must share a buffer.
  std::vector<std::pair<Cell, Cell>> ties;

  /// The cells of the table, in its order.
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
  /// The donated arguments that a failed check may find partly overwritten.
  std::vector<unsigned> exposedArguments;

  int64_t arenaEntry() const {
    return std::ssize(arguments) + std::ssize(results) + std::ssize(constants);
  }
  int64_t callbackEntry() const { return arenaEntry() + 1; }
  int64_t bytesOf(Cell cell) const;
};

/// Plans a prepared function. The plan's kernels refer to its ops.
Plan planFunction(func::FuncOp function);

/// Removes as many copies as it can, by having their ends share a buffer, and
/// gives each buffer its place.
void assignBuffers(Plan &plan);

} // namespace statelift::engine
