#include "Exec/Kernels/Packing.h"

#include "Base/ProcessForks.h"
#include "Exec/Kernels/Tiles.h"
#include "llvm/ADT/SmallVector.h"

#include <map>

namespace statelift::library {
namespace {

using llvm::ArrayRef;

/// Elements are moved four at a time, which every processor's vectors can do.
constexpr int64_t kQuad = 4;

/// How many of the leading `offsets` are adjacent.
int64_t adjacent(ArrayRef<int64_t> offsets) {
  int64_t count = 1;
  while (count < std::ssize(offsets) && offsets[count] == offsets[0] + count)
    ++count;
  return count;
}

/// Copies adjacent columns, of which there are at least four.
template <typename T>
void copyRun(const T *from, ArrayRef<int64_t> terms, int64_t run, int64_t width,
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

/// A signature has code for each shape of input, and each packs its weights.
/// This gives an equal packing that is already held, so that only one stays in
/// memory.
std::shared_ptr<const Tensor> share(const void *weight, Tensor packed) {
  ForkBarrier barrier;
  static std::mutex mutex;
  static std::multimap<const void *, std::weak_ptr<const Tensor>> copies;
  std::scoped_lock lock(mutex);
  for (auto [entry, end] = copies.equal_range(weight); entry != end; ++entry)
    if (auto copy = entry->second.lock();
        copy && copy->bytes() == packed.bytes())
      return copy;
  static size_t sweepAt = 0;
  if (copies.size() >= sweepAt) {
    std::erase_if(copies, [](auto &entry) { return entry.second.expired(); });
    sweepAt = 2 * copies.size();
  }
  auto copy = std::make_shared<const Tensor>(std::move(packed));
  copies.emplace(weight, copy);
  return copy;
}

} // namespace

template <typename T>
void pack(const T *from, ArrayRef<int64_t> terms, ArrayRef<int64_t> columns,
          int64_t width, T *to) {
  int64_t depth = std::ssize(terms);
  bool canTranspose = depth >= kQuad && adjacent(terms) == depth;
  struct Run {
    const T *from;
    int64_t size;
    T *to;
  };
  llvm::SmallVector<Run, kMaxPackedColumns / kQuad> runs;
  for (int64_t column = 0; column < std::ssize(columns);) {
    ArrayRef<int64_t> rest =
        columns.drop_front(column).take_front(width - column % width);
    T *place = to + column / width * width * depth + column % width;
    if (int64_t size = adjacent(rest); size >= kQuad) {
      runs.push_back({from + rest[0], size, place});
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
  // A few terms at a time, so that memory is read along its rows.
  constexpr int64_t kTerms = 8;
  for (int64_t term = 0; term < depth; term += kTerms)
    for (Run run : runs)
      copyRun(run.from, terms.drop_front(term).take_front(kTerms), run.size,
              width, run.to + term * width);
}

template void pack(const float *, ArrayRef<int64_t>, ArrayRef<int64_t>, int64_t,
                   float *);
template void pack(const double *, ArrayRef<int64_t>, ArrayRef<int64_t>,
                   int64_t, double *);

std::shared_ptr<const Tensor>
PackedWeight::get(const void *weight, uint64_t version,
                  llvm::function_ref<Tensor()> makePacked) {
  if (version == 0)
    return nullptr;
  std::scoped_lock lock(mutex);
  if (std::pair now(weight, version); std::exchange(lastSeen, now) != now)
    packed = nullptr;
  else if (!packed)
    packed = share(weight, makePacked());
  return packed;
}

} // namespace statelift::library
