#include "Exec/Kernels/Packing.h"

#include "Exec/Kernels/Tiles.h"

#include <algorithm>

namespace statelift::exec {
namespace {

using OffsetSpan = std::span<const int64_t>;

/// Returns up to `count` offsets, starting at `first`.
OffsetSpan atMost(OffsetSpan offsets, int64_t first, int64_t count) {
  return offsets.subspan(first, std::min(count, std::ssize(offsets) - first));
}

/// Elements are moved four at a time, which every processor's vectors can do.
constexpr int64_t kQuad = 4;

/// Returns how many of the leading `offsets` are adjacent.
int64_t adjacent(OffsetSpan offsets) {
  int64_t count = 1;
  while (count < std::ssize(offsets) && offsets[count] == offsets[0] + count)
    ++count;
  return count;
}

/// Copies adjacent columns, of which there are at least four.
template <typename T>
void copyRun(const T *from, OffsetSpan terms, int64_t run, int64_t width,
             T *to) {
  auto copy = [&](int64_t column, size_t count) {
    for (size_t i = 0; i < terms.size(); ++i)
      __builtin_memcpy(to + column + i * width, from + column + terms[i],
                       count * sizeof(T));
  };
  constexpr int64_t kLine = kCacheLine / sizeof(T);
  int64_t column = 0;
  for (; column + kLine <= run; column += kLine)
    copy(column, kLine);
  // Narrow elements may fill a panel, but not a line.
  if constexpr (constexpr int64_t kLeastPanel = 16; kLeastPanel < kLine)
    for (; column + kLeastPanel <= run; column += kLeastPanel)
      copy(column, kLeastPanel);
  // The last quad may overlap the one before it.
  for (; column < run; column += kQuad)
    copy(std::min(column, run - kQuad), kQuad);
}

/// Copies four columns, whose terms are adjacent.
template <typename T>
void transposeQuads(const T *from, const int64_t *columns, int64_t depth,
                    int64_t width, T *to) {
  using Quad [[clang::ext_vector_type(kQuad)]] = T;
  std::array sources{from + columns[0], from + columns[1], from + columns[2],
                     from + columns[3]};
  for (int64_t next = 0; next < depth; next += kQuad) {
    int64_t term = std::min(next, depth - kQuad);
    Quad a, b, c, d;
    __builtin_memcpy(&a, sources[0] + term, sizeof a);
    __builtin_memcpy(&b, sources[1] + term, sizeof b);
    __builtin_memcpy(&c, sources[2] + term, sizeof c);
    __builtin_memcpy(&d, sources[3] + term, sizeof d);
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      Quad across{a[i], b[i], c[i], d[i]};
      __builtin_memcpy(to + (term + i) * width, &across, sizeof across);
    }
  }
}

} // namespace

template <typename T>
void pack(const T *from, OffsetSpan terms, OffsetSpan columns, int64_t width,
          T *to) {
  int64_t depth = std::ssize(terms);
  bool canTranspose = depth >= kQuad && adjacent(terms) == depth;
  struct Run {
    const T *from;
    int64_t size;
    T *to;
  };
  std::array<Run, kMaxPackedColumns / kQuad> runs;
  size_t numRuns = 0;
  for (int64_t column = 0; column < std::ssize(columns);) {
    OffsetSpan rest = atMost(columns, column, width - column % width);
    T *place = to + column / width * width * depth + column % width;
    if (int64_t size = adjacent(rest); size >= kQuad) {
      runs[numRuns++] = {from + rest[0], size, place};
      column += size;
    } else if (canTranspose && std::ssize(rest) >= kQuad) {
      transposeQuads(from + terms[0], rest.data(), depth, width, place);
      column += kQuad;
    } else {
      for (int64_t i = 0; i < depth; ++i)
        place[i * width] = from[rest[0] + terms[i]];
      ++column;
    }
  }
  // Runs are copied a few terms at a time, so that memory is read along its
  // rows.
  constexpr int64_t kTerms = 8;
  for (int64_t term = 0; term < depth; term += kTerms)
    for (Run run : std::span(runs).first(numRuns))
      copyRun(run.from, atMost(terms, term, kTerms), run.size, width,
              run.to + term * width);
}

template void pack(const uint8_t *, OffsetSpan, OffsetSpan, int64_t, uint8_t *);
template void pack(const uint16_t *, OffsetSpan, OffsetSpan, int64_t,
                   uint16_t *);
template void pack(const float *, OffsetSpan, OffsetSpan, int64_t, float *);
template void pack(const double *, OffsetSpan, OffsetSpan, int64_t, double *);

} // namespace statelift::exec
