// A block of the right operand stays in the second-level cache while the rows
// pass by it, each tile's own elements staying in the first.

#include "Exec/Kernels/NestProduct.h"

#include "Base/Arithmetic.h"
#include "Base/Machine.h"
#include "Base/Text.h"
#include "Exec/Kernels/Packing.h"
#include "Exec/Threads.h"

#include <algorithm>

namespace statelift::exec {
namespace {

/// Each block of terms is summed apart, so this decides the rounding, and must
/// not depend on the machine.
constexpr int64_t kMaxBlockTerms = 384;
/// The smallest block holds one of the widest panels.
constexpr uint64_t kMinBlockBytes = kMaxBlockTerms * 4 * kCacheLine;
constexpr uint64_t kMaxBlockBytes = 512 << 10;
/// The number of rows that are packed together. They fill an odd number of
/// cache lines, so successive terms do not compete for one cache set.
constexpr int64_t kGroupRows = 8 * kTileRows;
/// With up to this many rows, packing costs more than it saves.
constexpr int64_t kMaxUnpackedRows = 24;
/// To fetch the right operand, or to pack it, takes about as long as to
/// multiply so many rows by it. The same goes for the left one, and columns.
constexpr int64_t kRowsPerFetch = 4;
constexpr int64_t kRowsPerPacking = 12;
constexpr int64_t kColumnsPerFetch = 16;
/// Spare tasks let a thread make up for another that is held up.
constexpr int64_t kTasksPerThread = 4;

/// Returns the size of a block of the right operand. The cache also holds the
/// next block, and the rows that pass by.
int64_t blockBytes() {
  constexpr uint64_t kUsualCacheBytes = 1 << 20;
  static const int64_t bytes = static_cast<int64_t>(
      std::clamp(secondLevelCacheBytes().value_or(kUsualCacheBytes) / 4,
                 kMinBlockBytes, kMaxBlockBytes));
  return bytes;
}

template <typename T>
struct alignas(kCacheLine) Scratch {
  T rhs[kMaxBlockBytes / sizeof(T)];
  T lhs[kGroupRows * kMaxBlockTerms];

  static Scratch &ofThisThread() {
    thread_local auto scratch = std::make_unique_for_overwrite<Scratch>();
    return *scratch;
  }
};

/// A list of offsets that lives on the stack.
template <int64_t Capacity>
class OffsetList {
public:
  std::span<const int64_t> of(const Axes &axes, int64_t Offsets::*array,
                              auto range) {
    std::span offsets(storage, range.size());
    axes.list(array, range.first, offsets);
    return offsets;
  }

private:
  int64_t storage[Capacity];
};

template <int64_t Count>
constexpr std::array<int64_t, Count> multiplesOf(int64_t step) {
  std::array<int64_t, Count> multiples;
  for (int64_t i = 0; i < Count; ++i)
    multiples[i] = i * step;
  return multiples;
}

/// Cuts `size` into the fewest equal parts of at most `limit`, and returns
/// their size.
int64_t evenPart(int64_t size, int64_t limit) {
  size = std::max<int64_t>(size, 1);
  return divideRoundingUp(size, divideRoundingUp(size, limit));
}

} // namespace

template <typename T>
NestProduct<T>::NestProduct(const Nest &nest, int64_t channels)
    : matrices(nest), channels(channels),
      kernel(TileKernel<T>::forHost(matrices.isLanewise)),
      blockTerms(evenPart(matrices.terms.size(), kMaxBlockTerms)),
      blockColumns(std::min<int64_t>(blockBytes() / sizeof(T) / blockTerms,
                                     kMaxPackedColumns) /
                   kernel.width * kernel.width) {}

template <typename T>
void NestProduct<T>::run(Arrays arrays, const T *packed, int threads) const {
  int workers = workersFor(threads);
  Grid grid = chooseGrid(workers, packed != nullptr);
  int64_t tasks = matrices.batch.size() * grid.rows * grid.columns;
  parallelFor(tasks, workers > 1 ? threads : 1, [&](int64_t index) {
    // A thread mostly goes on with the next task.
    const T *after = nullptr;
    if (packed && index + 1 < tasks) {
      Task next = taskAt(index + 1, grid);
      after =
          packed + packedOffset(next.matrix, termsFrom(0), next.columns.first);
    }
    runTask(arrays, packed, taskAt(index, grid), after);
  });
}

template <typename T>
int NestProduct<T>::workersFor(int threads) const {
  // Storing an element costs about as much as 16 multiplications.
  double work =
      static_cast<double>(matrices.batch.size() * matrices.columns.size()) *
      static_cast<double>(std::max(matrices.rows.size(), kRowsPerFetch)) *
      static_cast<double>(matrices.terms.size() + 16);
  return threadsWorthUsing(work, threads);
}

template <typename T>
auto NestProduct<T>::chooseGrid(int threads, bool isPacked) const -> Grid {
  // Estimates the time of the largest task, which also fetches its operands.
  auto costOf = [&](Grid grid) {
    int64_t rows = divideRoundingUp(matrices.rows.size(), grid.rows);
    int64_t columns = std::min(
        divideRoundingUp(paddedColumns() / kernel.width, grid.columns) *
            kernel.width,
        matrices.columns.size());
    return (rows + (isPacked ? kRowsPerFetch : kRowsPerPacking)) *
           (columns + kColumnsPerFetch);
  };
  Grid grid;
  while (threads > 1) {
    int64_t tasks = matrices.batch.size() * grid.rows * grid.columns;
    int64_t rows = matrices.rows.size() / grid.rows;
    int64_t columns = paddedColumns() / grid.columns;
    bool isEnough = tasks % threads == 0;
    // A task that packs its own blocks needs many rows to repay that.
    bool cutsRows = rows >= (!isEnough  ? 2 * kTileRows
                             : isPacked ? 2 * kGroupRows
                                        : 16 * kGroupRows);
    bool cutsColumns = columns >= 2 * (isEnough ? blockColumns : kernel.width);
    if (tasks >= kTasksPerThread * threads || !(cutsRows || cutsColumns))
      break;
    Grid shorter{2 * grid.rows, grid.columns};
    Grid narrower{grid.rows, 2 * grid.columns};
    grid = cutsRows && (!cutsColumns || costOf(shorter) <= costOf(narrower))
               ? shorter
               : narrower;
  }
  return grid;
}

template <typename T>
auto NestProduct<T>::taskAt(int64_t index, Grid grid) const -> Task {
  int64_t perMatrix = grid.rows * grid.columns;
  return {index / perMatrix,
          Range::part(index % grid.rows, grid.rows, matrices.rows.size()),
          Range::part(index % perMatrix / grid.rows, grid.columns,
                      matrices.columns.size(), kernel.width)};
}

template <typename T>
void NestProduct<T>::runTask(const Arrays &arrays, const T *packed, Task task,
                             const T *after) const {
  const auto &[start, batch, rows, columns, terms, isLanewise] = matrices;
  Offsets matrix = batch.at(task.matrix);
  const T *rhs = arrays.rhs + start.rhs + matrix.rhs;
  bool readsInPlace = columns.step().rhs == 1 &&
                      columns.isLinear(&Offsets::rhs) &&
                      terms.isLinear(&Offsets::rhs) &&
                      (task.rows.size() <= kMaxUnpackedRows || isLanewise ||
                       std::abs(terms.step().rhs) <= 2 * kernel.width);

  Range across = columnsFrom(task.columns.first, task.columns.end);
  Range down = termsFrom(0);
  while (across.size() > 0) {
    int64_t out = start.out + matrix.out + across.first;
    TermBlock<T> block{.depth = down.size(),
                       .columns = across.size(),
                       .lhs = arrays.lhs + start.lhs + matrix.lhs +
                              (isLanewise ? across.first : 0),
                       .rhsStride = kernel.width,
                       .panelStride = down.size() * kernel.width,
                       .to = arrays.to.from(out, out % channels),
                       .accumulates = down.first > 0};
    bool isLast = down.end == terms.size();
    Range nextDown = termsFrom(isLast ? 0 : down.end);
    Range nextAcross =
        isLast ? columnsFrom(across.end, task.columns.end) : across;

    if (!isLast)
      block.to = {block.to.out};
    if (packed) {
      block.rhs = packed + packedOffset(task.matrix, down, across.first);
      block.ahead = reinterpret_cast<const char *>(
          nextAcross.size() > 0
              ? packed + packedOffset(task.matrix, nextDown, nextAcross.first)
              : after);
    } else if (readsInPlace) {
      block.rhsStride = terms.step().rhs;
      block.panelStride = kernel.width;
      block.rhs = rhs + down.first * block.rhsStride + across.first;
    } else {
      T *scratch = Scratch<T>::ofThisThread().rhs;
      packBlock(rhs, down, across, scratch);
      block.rhs = scratch;
    }
    runRows(block, task.rows, down);
    down = nextDown;
    across = nextAcross;
  }
}

template <typename T>
void NestProduct<T>::runRows(TermBlock<T> block, Range rows,
                             Range terms) const {
  static constexpr auto kPackedRows = multiplesOf<kGroupRows>(1);
  static constexpr auto kPackedTerms = multiplesOf<kMaxBlockTerms>(kGroupRows);
  OffsetList<kMaxBlockTerms> termList;
  OffsetList<kGroupRows> lhsList;
  OffsetList<kGroupRows> outList;
  const T *lhs = block.lhs;
  std::span<const int64_t> lhsTerms =
      termList.of(matrices.terms, &Offsets::lhs, terms);
  // Unpacked, each term would take a cache line of its own.
  bool packsLhs =
      !matrices.isLanewise && block.columns > 2 * kernel.width &&
      std::abs(matrices.terms.step().lhs) * sizeof(T) > 2 * kCacheLine;
  block.lhsTerms = packsLhs ? kPackedTerms.data() : lhsTerms.data();

  // The tiles share the fetching of the next block.
  int64_t tiles = divideRoundingUp(rows.size(), kTileRows);
  if (block.ahead)
    block.aheadBytes = kernel.width * sizeof(T) / tiles;
  else
    block.ahead = reinterpret_cast<const char *>(block.rhs);

  int64_t groupTiles = evenPart(tiles, kGroupRows / kTileRows);
  for (Range group{0, rows.first}; group.end < rows.end;) {
    group = {group.end, std::min(group.end + groupTiles * kTileRows, rows.end)};
    std::span<const int64_t> lhsRows =
        lhsList.of(matrices.rows, &Offsets::lhs, group);
    if (packsLhs) {
      T *scratch = Scratch<T>::ofThisThread().lhs;
      pack(lhs, lhsTerms, lhsRows, kGroupRows, scratch);
      block.lhs = scratch;
      lhsRows = std::span(kPackedRows).first(group.size());
    }
    std::span<const int64_t> outRows =
        outList.of(matrices.rows, &Offsets::out, group);
    kernel.run(block, lhsRows, outRows.data());
    block.to.activate(outRows, block.columns);
    block.ahead += block.aheadBytes * groupTiles * block.depth *
                   (block.columns / kernel.width);
  }
}

template <typename T>
auto NestProduct<T>::termsFrom(int64_t first) const -> Range {
  return {first, std::min(first + blockTerms, matrices.terms.size())};
}

template <typename T>
auto NestProduct<T>::columnsFrom(int64_t first, int64_t end) const -> Range {
  int64_t panels = evenPart(divideRoundingUp(end - first, kernel.width),
                            blockColumns / kernel.width);
  return {first, std::min(first + panels * kernel.width, end)};
}

template <typename T>
int64_t NestProduct<T>::paddedColumns() const {
  return divideRoundingUp(matrices.columns.size(), kernel.width) * kernel.width;
}

template <typename T>
int64_t NestProduct<T>::packedOffset(int64_t matrix, Range terms,
                                     int64_t column) const {
  return (matrix * matrices.terms.size() + terms.first) * paddedColumns() +
         terms.size() * column;
}

template <typename T>
void NestProduct<T>::packBlock(const T *rhs, Range terms, Range columns,
                               T *to) const {
  OffsetList<kMaxBlockTerms> termList;
  OffsetList<kMaxPackedColumns> columnList;
  pack(rhs, termList.of(matrices.terms, &Offsets::rhs, terms),
       columnList.of(matrices.columns, &Offsets::rhs, columns), kernel.width,
       to);
}

template <typename T>
int64_t NestProduct<T>::packedBytes() const {
  return paddedColumns() > 2 * matrices.columns.size()
             ? 0
             : packedOffset(matrices.batch.size(), {}, 0) * sizeof(T);
}

template <typename T>
std::string NestProduct<T>::packedLayout() const {
  return text("pack ", kDTypeOf<T>, " in panels of ", kernel.width, " from ",
              matrices.start.rhs, matrices.batch.patternIn(&Offsets::rhs),
              matrices.terms.patternIn(&Offsets::rhs),
              matrices.columns.patternIn(&Offsets::rhs));
}

template <typename T>
bool NestProduct<T>::packsLike(const NestProduct &other) const {
  auto isAlike = [&](Axes Matrices::*axes) {
    return (matrices.*axes).patternIn(&Offsets::rhs) ==
           (other.matrices.*axes).patternIn(&Offsets::rhs);
  };
  return kernel.width == other.kernel.width &&
         matrices.start.rhs == other.matrices.start.rhs &&
         isAlike(&Matrices::batch) && isAlike(&Matrices::terms) &&
         isAlike(&Matrices::columns);
}

template <typename T>
void NestProduct<T>::packAll(const T *rhs, T *to, int threads) const {
  int64_t end = matrices.columns.size();
  int64_t perMatrix = divideRoundingUp(matrices.terms.size(), blockTerms);
  parallelFor(matrices.batch.size() * perMatrix, threads, [&](int64_t index) {
    int64_t matrix = index / perMatrix;
    Range down = termsFrom(index % perMatrix * blockTerms);
    for (Range across = columnsFrom(0, end); across.size() > 0;
         across = columnsFrom(across.end, end))
      packBlock(rhs + matrices.start.rhs + matrices.batch.at(matrix).rhs, down,
                across, to + packedOffset(matrix, down, across.first));
  });
}

template class NestProduct<float>;
template class NestProduct<double>;

} // namespace statelift::exec
