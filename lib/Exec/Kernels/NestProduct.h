// Runs a nest: cuts it into tasks for threads, and those into blocks that fit
// in the caches.
#pragma once

#include "Exec/Kernels/NarrowTiles.h"
#include "Exec/Kernels/Nest.h"

#include <optional>
#include <string>

namespace statelift::exec {

template <typename T>
class NestProduct {
public:
  struct Arrays {
    const T *lhs;
    const void *rhs;
    Destination<T> to;
    std::array<const T *, kMaxWideningOperands> wideningOperands = {};
  };

  /// `channels` is the period of the epilogue's operands. A nest with a narrow
  /// right operand may not be lanewise.
  NestProduct(const Nest &nest, int64_t channels, DType rhsDType = kDTypeOf<T>,
              Widening widening = Widening::Cast);

  /// `packed` is null, or what `packAll` made of `arrays.rhs`. The result is
  /// the same to the bit in both cases, and for any number of `threads`.
  void run(Arrays arrays, const std::byte *packed, int threads) const;

  /// Runs a part of a nest of one matrix on this thread. The columns must start
  /// at a multiple of `panelWidth`.
  void runPart(const Arrays &arrays, const std::byte *packed, Range rows,
               Range columns) const {
    runTask(arrays, packed, {0, rows, columns}, nullptr);
  }
  int64_t panelWidth() const { return kernel.width; }

  /// Returns the size of the packed right operand, or zero if its panels would
  /// be mostly empty, and so not worth their memory.
  int64_t packedBytes() const;
  /// Returns a description of what `packAll` does. It is equal for all nests
  /// that can share a packed operand, whatever their left operands are.
  std::string packedLayout() const;
  /// Whether the two have the same `packedLayout`.
  bool packsLike(const NestProduct &other) const;
  void packAll(const void *rhs, std::byte *to, int threads) const;

  // These let another kernel run the same blocks in its own order.

  const Matrices &shape() const { return matrices; }
  const TileKernel<T> &tileKernel() const { return kernel; }
  int workersFor(int threads) const;
  /// Returns the block of terms that starts at `first`.
  Range termsFrom(int64_t first) const;
  /// Returns the byte where a block starts in the packed operand.
  int64_t packedOffset(int64_t matrix, Range terms, int64_t column) const;
  void packBlock(const void *rhs, int64_t matrix, Range terms, Range columns,
                 std::byte *to) const;
  /// Returns the part of the result from `column` on, in its first row.
  Destination<T> destinationAt(const Arrays &arrays, int64_t column) const {
    int64_t out = matrices.start.out + column;
    return arrays.to.from(out, out % channels);
  }

private:
  struct Task {
    int64_t matrix;
    Range rows, columns;
  };
  /// The number of parts that each matrix is cut into.
  struct Grid {
    int64_t rows = 1, columns = 1;
  };

  Grid chooseGrid(int threads, bool isPacked) const;
  Task taskAt(int64_t index, Grid grid) const;
  /// `after` is what to prefetch during the last block, or null.
  void runTask(const Arrays &arrays, const std::byte *packed, Task task,
               const std::byte *after = nullptr) const;
  /// Runs a block whose right operand has been packed into `panels`.
  void runPanels(TermBlock<T> block, const std::byte *panels, Range rows,
                 Range terms) const;
  void runWidening(TermBlock<T> block, Range rows, Range terms) const;
  void runRows(TileKernel<T>::Run run, TermBlock<T> block, Range rows,
               Range terms) const;

  Range columnsFrom(int64_t first, int64_t end) const;
  int64_t paddedColumns() const;
  int64_t paddedTerms(int64_t count) const;

  Matrices matrices;
  int64_t channels;
  DType rhsDType;
  int64_t rhsBytes;
  TileKernel<T> kernel;
  /// A narrow right operand has one of these.
  std::optional<WideningKernel<T>> wideningKernel;
  std::optional<PairKernel<T>> pairKernel;
  int64_t blockTerms, blockColumns;
};

} // namespace statelift::exec
