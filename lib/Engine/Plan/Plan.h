// A function as steps over buffers, each of which has its place in memory.
#pragma once

#include "Engine/Plan/Kernel.h"
#include "Exec/Listing.h"

namespace statelift::engine {

struct Step {
  enum class Kind : uint8_t {
    Kernels,
    Copy,
    Library,
    Save,
    Check,
    Branch,
    Loop,
    Derive
  };

  Kind kind;
  /// A branch reads its selector, a loop its predicate, and a derivation its
  /// sources.
  SmallVector<Cell> reads;
  SmallVector<Cell> writes;

  std::vector<Kernel> kernels;
  /// Whether one kernel writes each element of the results, in order.
  bool writesAll = false;
  /// The reads whose memory the kernels can also write to.
  SmallVector<Cell> overwritable;

  /// The indices of a partial write, if a save can read them.
  SmallVector<Cell> indices;

  /// The index of its check, derivation or library call. A save is a library
  /// call too, but one that is short enough to be made from a loop's routine.
  unsigned index = 0;

  /// The branches, a loop's condition and body, or a derivation's body.
  std::vector<std::vector<Step>> blocks;
  /// What a loop starts from, and what its blocks see as their arguments.
  SmallVector<Cell> initial;
  SmallVector<Cell> arguments;
  /// What each branch or body leaves for the results.
  std::vector<SmallVector<Cell>> yields;

  /// Whether a loop shares no memory that is written with the loop just before
  /// it, so that the two may run at once.
  bool isBesidePrevious = false;

  /// Adds what the kernels load to `reads` and `overwritable`.
  void addLoadsOfKernels();
};

/// What the code generator needs to know of a cell. It does not read the IR,
/// which may be gone by then.
struct CellType {
  DType dtype;
  Size bytes;
  int64_t typicalBytes;
};

/// In the parts that are Exec's, each size is encoded as in an attribute.
struct Plan {
  std::vector<Step> steps;
  /// The value that each cell holds, or holds a copy of.
  std::vector<Value> valueOfCell;
  std::vector<CellType> typeOfCell;
  /// Cells that must share a buffer.
  std::vector<std::pair<Cell, Cell>> ties;
  /// Maps the new value of a variable, or of what a loop carries, to the old
  /// one.
  DenseMap<Cell, Cell> replaces;

  SmallVector<Cell> arguments;
  SmallVector<Cell> results;
  SmallVector<Cell> constants;
  /// The results of all derivations.
  SmallVector<Cell> derived;
  /// For each argument, whether a result takes its place.
  std::vector<bool> isDonated;
  std::vector<std::shared_ptr<exec::Constant>> constantValues;
  std::vector<exec::LibraryCall> libraryCalls;
  /// The kernels that the library calls' epilogues name. Each maps any range of
  /// one array in place.
  std::vector<Kernel> activations;
  std::vector<exec::Check> checks;
  std::vector<exec::Derivation> derivations;

  // assignBuffers fills these in.
  std::vector<unsigned> bufferOfCell;
  std::vector<exec::Buffer> buffers;
  std::vector<exec::Temporary> temporaries;

  DType dtypeOf(Cell cell) const { return typeOfCell[cell].dtype; }
  Size bytesOf(Cell cell) const { return typeOfCell[cell].bytes; }
  int64_t typicalBytesOf(Cell cell) const {
    return typeOfCell[cell].typicalBytes;
  }
};

/// Plans a prepared function. The plan's `valueOfCell` refers to its values.
/// `savesAllWrites` is as in CompileOptions. A plan that `isSpecialized` is
/// only for the samples of the open sizes.
Plan planFunction(func::FuncOp function, bool savesAllWrites,
                  bool isSpecialized);

/// Joins kernels that run over the same elements.
void mergeKernels(Plan &plan);

/// Joins to each product or convolution the activation that follows it, and to
/// each depthwise convolution the products around it.
void joinLibraryCalls(Plan &plan);

/// Returns how many times the steps read each cell.
std::vector<int> countReads(const Plan &plan);

/// Removes as many copies as it can, by having their ends share a buffer, and
/// gives each buffer its home. Then adds the saves that writes in place need.
void assignBuffers(Plan &plan, bool savesAllWrites);

} // namespace statelift::engine
