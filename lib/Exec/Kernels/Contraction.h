// Runs a nest: cuts it into tasks for threads, and those into blocks that fit
// in the caches.
#pragma once

#include "Exec/Kernels/Nest.h"
#include "Exec/Kernels/Packing.h"
#include "Exec/Kernels/Tiles.h"

namespace statelift::library {

struct Epilogue {
  llvm::SmallVector<EpilogueStep, kMaxSteps> steps;
  /// After this many elements of the result, its channels repeat. The nest's
  /// columns must lie within one such period.
  int64_t channels = 1;
};

template <typename T>
class Contraction {
public:
  struct Arrays {
    const T *lhs, *rhs;
    T *out;
    /// One for each step of the epilogue.
    std::array<const T *, kMaxSteps> operands;
  };

  Contraction(const Nest &nest, Epilogue epilogue);

  /// The result is the same to the bit for any number of `threads`, and whether
  /// or not `rhs` has a `version`. Calls may overlap.
  void run(Arrays arrays, int threads, uint64_t version);

private:
  struct Range {
    int64_t first, end;
    int64_t size() const { return end - first; }
  };
  struct Task {
    int64_t matrix;
    Range rows, columns;
  };
  /// Into how many parts each matrix is cut.
  struct Grid {
    int64_t rows = 1, columns = 1;
  };

  Grid chooseGrid(int threads, bool isPacked) const;
  void runTask(const Arrays &arrays, const T *packed, Task task) const;
  void runRows(TermBlock<T> block, Range rows, Range terms) const;

  Range termsFrom(int64_t first) const;
  Range columnsFrom(int64_t first, int64_t end) const;
  int64_t paddedColumns() const;
  /// Where a block lies in what `packAll` gives.
  int64_t packedOffset(int64_t matrix, Range terms, int64_t column) const;
  void packBlock(const T *rhs, Range terms, Range columns, T *to) const;
  Tensor packAll(const T *rhs) const;

  Matrices matrices;
  Epilogue epilogue;
  TileKernel<T> kernel;
  int64_t blockTerms, blockColumns;
  PackedWeight weight;
};

} // namespace statelift::library
