// A block of the right operand stays in the second-level cache while the rows
// pass by it, each tile's own elements staying in the first.

#include "Exec/Kernels/NestProduct.h"

#include "Base/Arithmetic.h"
#include "Base/Text.h"
#include "Exec/Kernels/Caches.h"
#include "Exec/Kernels/Packing.h"
#include "Exec/ThreadScratch.h"
#include "Exec/Threads.h"

#include <algorithm>

namespace statelift::exec {
namespace {

/// Each block of terms is summed apart, so this decides the rounding, and must
/// not depend on the machine.
constexpr int64_t kMaxBlockTerms = 384;
constexpr int64_t kMaxBlockPairs = kMaxBlockTerms / 2;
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
  return std::clamp<int64_t>(secondLevelBytes() / 4, kMinBlockBytes,
                             kMaxBlockBytes);
}

template <typename T>
struct alignas(kCacheLine) Scratch {
  std::byte rhs[kMaxBlockBytes];
  T widened[kMaxBlockBytes / sizeof(T)];
  T lhs[kGroupRows * kMaxBlockTerms];

  static Scratch &ofThisThread() {
    return ThreadScratch::get<Scratch>(std::is_same_v<T, float>
                                           ? ThreadScratch::FloatProducts
                                           : ThreadScratch::DoubleProducts);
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
NestProduct<T>::NestProduct(const Nest &nest, int64_t channels, DType rhsDType,
                            Widening widening)
    : matrices(nest), channels(channels), rhsDType(rhsDType),
      rhsBytes(static_cast<int64_t>(sizeOf(rhsDType))),
      kernel(TileKernel<T>::forHost(matrices.isLanewise)) {
  if constexpr (std::is_same_v<T, float>) {
    if (widening == Widening::None && hasBFloat16Products())
      pairKernel = PairKernel<T>::forHost();
    else if (rhsDType != DType::Float32)
      wideningKernel = WideningKernel<T>::forHost(rhsDType, widening);
  }
  blockTerms = paddedTerms(evenPart(matrices.terms.size(), kMaxBlockTerms));
  int64_t columnBytes = blockTerms * (pairKernel ? rhsBytes : sizeof(T));
  blockColumns = std::min(blockBytes() / columnBytes, kMaxPackedColumns) /
                 kernel.width * kernel.width;
}

template <typename T>
void NestProduct<T>::run(Arrays arrays, const std::byte *packed,
                         int threads) const {
  int workers = workersFor(threads);
  Grid grid = chooseGrid(workers, packed != nullptr);
  int64_t tasks = matrices.batch.size() * grid.rows * grid.columns;
  parallelFor(tasks, workers > 1 ? threads : 1, [&](int64_t index) {
    // A thread mostly goes on with the next task.
    const std::byte *after = nullptr;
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
void NestProduct<T>::runTask(const Arrays &arrays, const std::byte *packed,
                             Task task, const std::byte *after) const {
  const auto &[start, batch, rows, columns, terms, isLanewise] = matrices;
  Offsets matrix = batch.at(task.matrix);
  bool readsInPlace = rhsDType == kDTypeOf<T> && columns.step().rhs == 1 &&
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
    for (size_t i = 0; i < kMaxWideningOperands; ++i)
      if (arrays.wideningOperands[i])
        block.wideningOperands[i] = arrays.wideningOperands[i] + out % channels;
    if (packed) {
      block.ahead = reinterpret_cast<const char *>(
          nextAcross.size() > 0
              ? packed + packedOffset(task.matrix, nextDown, nextAcross.first)
              : after);
      runPanels(block, packed + packedOffset(task.matrix, down, across.first),
                task.rows, down);
    } else if (readsInPlace) {
      block.rhsStride = terms.step().rhs;
      block.panelStride = kernel.width;
      block.rhs = static_cast<const T *>(arrays.rhs) + start.rhs + matrix.rhs +
                  down.first * block.rhsStride + across.first;
      runRows(kernel.run, block, task.rows, down);
    } else {
      std::byte *scratch = Scratch<T>::ofThisThread().rhs;
      packBlock(arrays.rhs, task.matrix, down, across, scratch);
      runPanels(block, scratch, task.rows, down);
    }
    down = nextDown;
    across = nextAcross;
  }
}

template <typename T>
void NestProduct<T>::runPanels(TermBlock<T> block, const std::byte *panels,
                               Range rows, Range terms) const {
  block.rhs = reinterpret_cast<const T *>(panels);
  block.narrowRhs = panels;
  if (wideningKernel)
    return runWidening(block, rows, terms);
  if (pairKernel) {
    block.depth = paddedTerms(terms.size()) / 2;
    block.panelStride = block.depth * kernel.width;
  }
  runRows(pairKernel ? pairKernel->run : kernel.run, block, rows, terms);
}

template <typename T>
void NestProduct<T>::runWidening(TermBlock<T> block, Range rows,
                                 Range terms) const {
  int64_t rest = block.columns % kernel.width;
  if (int64_t whole = block.columns - rest;
      whole > 0 && rows.size() <= wideningKernel->maxRows) {
    block.columns = whole;
    runRows(wideningKernel->run, block, rows, terms);
    if (rest == 0)
      return;
    block.columns = rest;
    block.to = block.to.from(whole, whole);
    block.narrowRhs = static_cast<const std::byte *>(block.narrowRhs) +
                      whole * block.depth * rhsBytes;
    for (const T *&operand : block.wideningOperands)
      operand = operand ? operand + whole : nullptr;
  }
  T *widened = Scratch<T>::ofThisThread().widened;
  wideningKernel->widen(block, widened);
  block.rhs = widened;
  runRows(kernel.run, block, rows, terms);
}

template <typename T>
void NestProduct<T>::runRows(TileKernel<T>::Run run, TermBlock<T> block,
                             Range rows, Range terms) const {
  static constexpr auto kPairedRows = multiplesOf<kGroupRows>(kMaxBlockPairs);
  static constexpr auto kPairedTerms = multiplesOf<kMaxBlockPairs>(1);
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
  block.lhsTerms = pairKernel ? kPairedTerms.data()
                   : packsLhs ? kPackedTerms.data()
                              : lhsTerms.data();

  // The tiles share the fetching of the next block, a line at most for each
  // term. If that is only a little of it, the processor does better alone.
  int64_t tiles = divideRoundingUp(rows.size(), kTileRows);
  int64_t share = kernel.width * rhsBytes * (pairKernel ? 2 : 1) / tiles;
  if (block.ahead && share <= 2 * kCacheLine)
    block.aheadBytes = std::min(share, kCacheLine);
  else
    block.ahead = reinterpret_cast<const char *>(block.rhs);

  int64_t groupTiles = evenPart(tiles, kGroupRows / kTileRows);
  for (Range group{0, rows.first}; group.end < rows.end;) {
    group = {group.end, std::min(group.end + groupTiles * kTileRows, rows.end)};
    std::span<const int64_t> lhsRows =
        lhsList.of(matrices.rows, &Offsets::lhs, group);
    if (pairKernel) {
      T *scratch = Scratch<T>::ofThisThread().lhs;
      pairKernel->roundRows(lhs, lhsRows, lhsTerms, kMaxBlockPairs, scratch);
      block.lhs = scratch;
      lhsRows = std::span(kPairedRows).first(group.size());
    } else if (packsLhs) {
      T *scratch = Scratch<T>::ofThisThread().lhs;
      pack(lhs, lhsTerms, lhsRows, kGroupRows, scratch);
      block.lhs = scratch;
      lhsRows = std::span(kPackedRows).first(group.size());
    }
    std::span<const int64_t> outRows =
        outList.of(matrices.rows, &Offsets::out, group);
    run(block, lhsRows, outRows.data());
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
int64_t NestProduct<T>::paddedTerms(int64_t count) const {
  return pairKernel ? count + count % 2 : count;
}

template <typename T>
int64_t NestProduct<T>::packedOffset(int64_t matrix, Range terms,
                                     int64_t column) const {
  int64_t before = matrix * paddedTerms(matrices.terms.size()) + terms.first;
  return (before * paddedColumns() + paddedTerms(terms.size()) * column) *
         rhsBytes;
}

template <typename T>
void NestProduct<T>::packBlock(const void *rhs, int64_t matrix, Range terms,
                               Range columns, std::byte *to) const {
  OffsetList<kMaxBlockTerms> termList;
  OffsetList<kMaxPackedColumns> columnList;
  auto down = termList.of(matrices.terms, &Offsets::rhs, terms);
  int64_t start = matrices.start.rhs + matrices.batch.at(matrix).rhs;
  auto packAs = [&]<typename Element>(Range across, Element *panels) {
    auto *place =
        panels + (across.first - columns.first) * paddedTerms(terms.size());
    pack(static_cast<const Element *>(rhs) + start, down,
         columnList.of(matrices.columns, &Offsets::rhs, across), kernel.width,
         place);
    return place;
  };
  if (pairKernel) {
    for (int64_t first = columns.first; first < columns.end;
         first += kernel.width) {
      Range panel{first, std::min(first + kernel.width, columns.end)};
      pairKernel->pairPanel(packAs(panel, reinterpret_cast<uint16_t *>(to)),
                            terms.size());
    }
  } else if (rhsBytes == 1) {
    packAs(columns, reinterpret_cast<uint8_t *>(to));
  } else if (rhsBytes == 2) {
    packAs(columns, reinterpret_cast<uint16_t *>(to));
  } else {
    packAs(columns, reinterpret_cast<T *>(to));
  }
}

template <typename T>
int64_t NestProduct<T>::packedBytes() const {
  return paddedColumns() > 2 * matrices.columns.size()
             ? 0
             : packedOffset(matrices.batch.size(), {}, 0);
}

template <typename T>
std::string NestProduct<T>::packedLayout() const {
  return text("pack ", rhsDType, pairKernel ? " pairs" : "", " in panels of ",
              kernel.width, " from ", matrices.start.rhs,
              matrices.batch.patternIn(&Offsets::rhs),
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
void NestProduct<T>::packAll(const void *rhs, std::byte *to,
                             int threads) const {
  int64_t end = matrices.columns.size();
  int64_t perMatrix = divideRoundingUp(matrices.terms.size(), blockTerms);
  parallelFor(matrices.batch.size() * perMatrix, threads, [&](int64_t index) {
    int64_t matrix = index / perMatrix;
    Range down = termsFrom(index % perMatrix * blockTerms);
    for (Range across = columnsFrom(0, end); across.size() > 0;
         across = columnsFrom(across.end, end))
      packBlock(rhs, matrix, down, across,
                to + packedOffset(matrix, down, across.first));
  });
}

template class NestProduct<float>;
template class NestProduct<double>;

} // namespace statelift::exec
