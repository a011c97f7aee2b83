#include "Engine/Library/Packing.h"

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

template <typename T>
void copyRun(const T *from, ArrayRef<int64_t> terms, int64_t run, int64_t width,
             T *to) {
  for (int64_t term : terms) {
    // The last quad may overlap the one before it.
    for (int64_t i = 0; i < run - kQuad; i += kQuad)
      __builtin_memcpy(to + i, from + term + i, kQuad * sizeof(T));
    __builtin_memcpy(to + run - kQuad, from + term + run - kQuad,
                     kQuad * sizeof(T));
    to += width;
  }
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

template <typename T>
void packPanel(const T *from, ArrayRef<int64_t> terms,
               ArrayRef<int64_t> columns, int64_t width, T *to) {
  int64_t depth = std::ssize(terms);
  bool canTranspose = depth >= kQuad && adjacent(terms) == depth;
  while (!columns.empty()) {
    int64_t run = adjacent(columns);
    if (run >= kQuad) {
      copyRun(from + columns[0], terms, run, width, to);
    } else if (canTranspose && std::ssize(columns) >= kQuad) {
      run = kQuad;
      transposeQuads(from + terms[0], columns.data(), depth, width, to);
    } else {
      run = 1;
      for (int64_t i = 0; i < depth; ++i)
        to[i * width] = from[columns[0] + terms[i]];
    }
    columns = columns.drop_front(run);
    to += run;
  }
}

/// Has the code for each shape of input use one copy of a packed weight.
std::shared_ptr<const Tensor> share(const void *weight, Tensor packed) {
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
  // A few terms at a time, so that memory is read along its rows.
  constexpr int64_t kTerms = 32;
  int64_t depth = std::ssize(terms);
  for (int64_t term = 0; term < depth; term += kTerms)
    for (int64_t column = 0; column < std::ssize(columns); column += width)
      packPanel(from, terms.drop_front(term).take_front(kTerms),
                columns.drop_front(column).take_front(width), width,
                to + column * depth + term * width);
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
