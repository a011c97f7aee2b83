// For each block of terms, a task scales a group of rows into its workspace,
// where they stay while the panels of the weight pass by. Which way an element
// is computed depends only on its own row and strip, and so not on the tasks.

#include "Exec/Kernels/FastProduct.h"

#include "Exec/Kernels/FastProductTiles.h"
#include "Exec/Kernels/Workspace.h"
#include "Exec/Threads.h"

#include <algorithm>
#include <cmath>

namespace statelift::exec {
namespace {

using namespace fast_product;

/// With fewer rows, reading the weight is all the work.
constexpr int64_t kMinRows = 12;
/// A smaller weight does not repay the scaling of the rows.
constexpr int64_t kMinColumns = 96;
constexpr int64_t kMinDepth = 64;
constexpr int64_t kMinWeights = 24 << 10;
/// Shorter runs of adjacent terms are slow to gather.
constexpr int64_t kMinRun = 32;
constexpr int64_t kGroupRows = 16 * kMaxRows;
constexpr int64_t kRowsAhead = 3;
/// The results of this many columns are activated together.
constexpr int64_t kActivatedColumns = 4 * kPanelWidth;
/// To scale a row takes as long as to multiply it by so many columns, and
/// likewise to fetch a column.
constexpr double kColumnsPerScaling = 16;
constexpr double kRowsPerFetch = 3;
constexpr int64_t kTasksPerThread = 4;
/// Outside this range, products of two weights would near the range's ends.
constexpr float kMaxMagnitude = 0x1p24F;

/// The facts of all strips follow this.
struct alignas(StripFacts) Header {
  float magnitude;
};

bool isLargeEnough(double rows, double columns, double terms) {
  return rows >= kMinRows && columns >= kMinColumns && terms >= kMinDepth &&
         columns * terms >= kMinWeights;
}

} // namespace

class FastProduct::Task {
public:
  Task(const FastProduct &product, const Plain::Arrays &arrays, Cached cached,
       float magnitude, Range columns)
      : product(product), plain(product.plain), matrices(plain.shape()),
        arrays(arrays), cached(cached), magnitude(magnitude), columns(columns) {
    std::tie(scaled, panel) = workspace.arrays<float, float>(
        kGroupRows * kRowStride, cached.packed ? 0 : kMaxDepth * kPanelWidth);
  }

  void run(Range rows) {
    numRows = rows.size();
    matrices.rows.list(&Offsets::lhs, rows.first, first(lhsRows, numRows));
    matrices.rows.list(&Offsets::out, rows.first, first(outRows, numRows));
    for (terms = plain.termsFrom(0); terms.size() > 0;
         terms = plain.termsFrom(terms.end)) {
      hasListedTerms = false;
      scaleRows();
      for (int64_t column = columns.first; column < columns.end;
           column += kActivatedColumns) {
        int64_t end = std::min(column + kActivatedColumns, columns.end);
        for (int64_t next = column; next < end; next += kPanelWidth)
          runPanel({next, std::min(next + kPanelWidth, end)});
        destinationAt(column).activate(first(outRows, numRows), end - column);
      }
    }
  }

private:
  using RowOffsets = std::array<int64_t, kGroupRows>;

  template <typename T, size_t N>
  static std::span<T> first(std::array<T, N> &all, int64_t count) {
    return std::span<T>(all).first(count);
  }

  const float *lhs() const { return arrays.lhs + matrices.start.lhs; }

  Destination<float> destinationAt(int64_t column) const {
    Destination<float> to = plain.destinationAt(arrays, column);
    return terms.end == matrices.terms.size() ? to : Destination<float>{to.out};
  }

  void scaleRows() {
    // The block is made of runs of adjacent terms.
    std::array<int64_t, kMaxDepth / kMinRun + 2> starts, offsets;
    size_t numRuns = 0;
    int64_t run = matrices.terms.runIn(&Offsets::lhs);
    for (int64_t term = terms.first; term < terms.end;
         term += run - term % run, ++numRuns) {
      starts[numRuns] = term - terms.first;
      offsets[numRuns] = matrices.terms.at(term).lhs;
    }
    starts[numRuns] = terms.size();

    numEven = numUneven = 0;
    for (int64_t row = 0; row < numRows; ++row) {
      float *copy = scaled + numEven * kRowStride;
      const float *start = lhs() + lhsRows[row];
      // The rows are often in another core's cache, and nothing hides the wait.
      const float *later =
          lhs() + lhsRows[std::min(row + kRowsAhead, numRows - 1)] + offsets[0];
      for (int64_t term = 0; term < starts[1];
           term += kCacheLine / sizeof(float))
        __builtin_prefetch(later + term);
      for (size_t i = 0; numRuns > 1 && i < numRuns; ++i)
        std::copy_n(start + offsets[i], starts[i + 1] - starts[i],
                    copy + starts[i]);
      if (scaleRow(numRuns > 1 ? copy : start + offsets[0], terms.size(),
                   magnitude, copy, evenRows[numEven])) {
        evenRows[numEven++].out = outRows[row];
      } else {
        unevenLhs[numUneven] = lhsRows[row];
        unevenOut[numUneven++] = outRows[row];
      }
    }
  }

  const float *packedAt(Range block, int64_t column) const {
    return reinterpret_cast<const float *>(
        cached.packed + plain.packedOffset(0, block, column));
  }

  void runPanel(Range some) {
    const float *weights = panel;
    const float *next = panel;
    int64_t nextSize = 0;
    if (cached.packed) {
      weights = packedAt(terms, some.first);
      bool isLast = some.end == columns.end;
      Range block = isLast ? plain.termsFrom(terms.end) : terms;
      next = packedAt(block, isLast ? columns.first : some.end);
      nextSize = block.size() * kStripColumns;
    } else {
      plain.packBlock(arrays.rhs, 0, terms, some,
                      reinterpret_cast<std::byte *>(panel));
    }
    if (numEven == 0)
      return runPlainly(weights, some, first(lhsRows, numRows), outRows);

    for (int64_t column = some.first; column < some.end;
         column += kStripColumns, weights += kStripColumns, next += nextSize) {
      Range strip{column, std::min(column + kStripColumns, some.end)};
      const StripFacts *facts =
          strip.size() == kStripColumns ? factsOf(weights, column) : nullptr;
      if (!facts || !facts->isEven) {
        runPlainly(weights, strip, first(lhsRows, numRows), outRows);
        continue;
      }
      multiplyStrip({terms.size(), scaled, first(evenRows, numEven), weights,
                     *facts, destinationAt(column), terms.first > 0, next,
                     nextSize * int64_t{sizeof(float)}});
      if (numUneven > 0)
        runPlainly(weights, strip, first(unevenLhs, numUneven), unevenOut);
    }
  }

  const StripFacts *factsOf(const float *strip, int64_t column) {
    if (cached.facts)
      return reinterpret_cast<const StripFacts *>(cached.facts +
                                                  sizeof(Header)) +
             product.factsIndex(terms, column);
    examined = examineStrip(strip, terms.size(), magnitude);
    return &examined;
  }

  void runPlainly(const float *weights, Range some, std::span<int64_t> from,
                  const RowOffsets &to) {
    if (!std::exchange(hasListedTerms, true))
      matrices.terms.list(&Offsets::lhs, terms.first,
                          first(lhsTerms, terms.size()));
    plain.tileKernel().run({.depth = terms.size(),
                            .columns = some.size(),
                            .lhs = lhs(),
                            .lhsTerms = lhsTerms.data(),
                            .rhs = weights,
                            .rhsStride = kPanelWidth,
                            .to = destinationAt(some.first),
                            .accumulates = terms.first > 0,
                            .ahead = reinterpret_cast<const char *>(
                                weights + terms.size() * kPanelWidth),
                            .aheadBytes = cached.packed ? kCacheLine / 4 : 0},
                           from, to.data());
  }

  const FastProduct &product;
  const Plain &plain;
  const Matrices &matrices;
  const Plain::Arrays &arrays;
  Cached cached;
  float magnitude;
  Range columns;
  Workspace workspace;
  /// The even rows, and a panel of a weight that has no cached copy.
  float *scaled, *panel;

  // The group of rows at hand.
  int64_t numRows;
  RowOffsets lhsRows, outRows;

  // The block of terms at hand.
  Range terms;
  int64_t numEven, numUneven;
  std::array<RowFacts, kGroupRows> evenRows;
  RowOffsets unevenLhs, unevenOut;
  bool hasListedTerms;
  std::array<int64_t, kMaxDepth> lhsTerms;
  StripFacts examined;
};

bool FastProduct::suits(const Matrices &matrices) {
  auto sizeOf = [](const Axes &axes) {
    return static_cast<double>(axes.size());
  };
  return pays() && !matrices.isLanewise && matrices.batch.size() == 1 &&
         isLargeEnough(sizeOf(matrices.rows), sizeOf(matrices.columns),
                       sizeOf(matrices.terms)) &&
         matrices.terms.runIn(&Offsets::lhs) >= kMinRun;
}

bool FastProduct::maySuit(const Nest &nest) {
  // Doubles hold any product of sizes.
  double rows = 1, columns = 1, terms = 1;
  for (auto [size, step] : nest.axes) {
    if (step.out == 0)
      terms *= static_cast<double>(size);
    if (step.out != 0 && step.lhs == 0)
      columns *= static_cast<double>(size);
    if (step.out != 0 && step.rhs == 0)
      rows *= static_cast<double>(size);
  }
  return isLargeEnough(rows, columns, terms);
}

void FastProduct::run(const Plain::Arrays &arrays, Cached cached,
                      float magnitude, int threads) const {
  int64_t rows = plain.shape().rows.size();
  int64_t columns = plain.shape().columns.size();
  int64_t panels = divideRoundingUp(columns, kPanelWidth);
  int workers = plain.workersFor(threads);
  // The estimate is the time of the slowest thread, and a part of one more
  // task, since threads do not run at one speed.
  int64_t down = 1;
  int64_t across = 1;
  double least = INFINITY;
  for (int64_t tasks = workers;
       workers > 1 && tasks <= kTasksPerThread * workers; tasks *= 2) {
    for (int64_t parts = 1; parts <= std::min(tasks, panels); ++parts) {
      int64_t rowParts = std::min(tasks / parts, rows);
      double height = static_cast<double>(divideRoundingUp(rows, rowParts));
      double width = static_cast<double>(
          std::min(divideRoundingUp(panels, parts) * kPanelWidth, columns));
      double cost =
          (static_cast<double>(divideRoundingUp(rowParts * parts, workers)) +
           0.1) *
          (height + kRowsPerFetch) * (width + kColumnsPerScaling);
      if (cost < least)
        std::tie(least, down, across) = std::tuple(cost, rowParts, parts);
    }
  }
  parallelFor(down * across, workers, [&](int64_t index) {
    runPart(arrays, cached, magnitude, Range::part(index % down, down, rows),
            Range::part(index / down, across, columns, kPanelWidth));
  });
}

void FastProduct::runPart(const Plain::Arrays &arrays, Cached cached,
                          float magnitude, Range rows, Range columns) const {
  if (!(1 / kMaxMagnitude < magnitude && magnitude < kMaxMagnitude))
    return plain.runPart(arrays, cached.packed, rows, columns);
  Task task(*this, arrays, cached, magnitude, columns);
  int64_t groups = divideRoundingUp(rows.size(), kGroupRows);
  for (int64_t index = 0; index < groups; ++index) {
    Range group = Range::part(index, groups, rows.size(), kMaxRows);
    task.run({rows.first + group.first, rows.first + group.end});
  }
}

float FastProduct::magnitude(const void *rhs, Cached cached) const {
  if (cached.facts)
    return reinterpret_cast<const Header *>(cached.facts)->magnitude;
  // Any value gives right results, since each strip is held against it. So a
  // few runs along the diagonal will do.
  constexpr int64_t kRuns = 64;
  constexpr int64_t kRun = 16;
  const Matrices &matrices = plain.shape();
  float sum = 0;
  for (int64_t run = 0; run < kRuns; ++run) {
    std::array<int64_t, kRun> offsets;
    matrices.columns.list(
        &Offsets::rhs, (matrices.columns.size() - kRun) * run / kRuns, offsets);
    int64_t start = matrices.start.rhs +
                    matrices.terms.at(matrices.terms.size() * run / kRuns).rhs;
    for (int64_t offset : offsets)
      sum += std::abs(static_cast<const float *>(rhs)[start + offset]);
  }
  return sum / (kRuns * kRun);
}

int64_t FastProduct::factsIndex(Range terms, int64_t column) const {
  return terms.first / plain.termsFrom(0).size() *
             (plain.shape().columns.size() / kStripColumns) +
         column / kStripColumns;
}

int64_t FastProduct::factsBytes() const {
  int64_t blocks =
      divideRoundingUp(plain.shape().terms.size(), plain.termsFrom(0).size());
  return sizeof(Header) + sizeof(StripFacts) * blocks *
                              (plain.shape().columns.size() / kStripColumns);
}

void FastProduct::examineAll(const void *rhs, const std::byte *packed,
                             std::byte *facts, int threads) const {
  float usual = magnitude(rhs, {});
  *reinterpret_cast<Header *>(facts) = {usual};
  auto *strips = reinterpret_cast<StripFacts *>(facts + sizeof(Header));
  int64_t depth = plain.termsFrom(0).size();
  parallelFor(divideRoundingUp(plain.shape().terms.size(), depth), threads,
              [&](int64_t block) {
                Range terms = plain.termsFrom(block * depth);
                for (int64_t column = 0;
                     column + kStripColumns <= plain.shape().columns.size();
                     column += kStripColumns) {
                  int64_t within = column % kPanelWidth;
                  const auto *panel = reinterpret_cast<const float *>(
                      packed + plain.packedOffset(0, terms, column - within));
                  strips[factsIndex(terms, column)] =
                      examineStrip(panel + within, terms.size(), usual);
                }
              });
}

} // namespace statelift::exec
