#include "Exec/Kernels/Sort.h"

#include "Base/Arithmetic.h"
#include "Exec/Kernels/Vectors.h"
#include "Exec/Threads.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace statelift::exec {
namespace {

/// Fewer elements are not worth waking a thread for.
constexpr int64_t kMinSharedElements = 1 << 12;

/// Finds the order of one row after another.
template <typename Key>
class RowSorter {
public:
  /// Entries are ordered by their keys, and then by their indices.
  struct Entry {
    auto operator<=>(const Entry &) const = default;

    Key key;
    uint32_t index;
  };

  RowSorter(int64_t length, int64_t needed) : length(length), needed(needed) {}

  /// Returns the first `needed` entries of the sorted row.
  const Entry *sort(const Key *keys) {
    constexpr int64_t kMaxCountedLength = 128;
    if (32 * needed <= length)
      selectLeast(keys);
    else if (length <= kMaxCountedLength)
      sortByCounting(keys);
    else
      sortByDigits(keys);
    return entries.data();
  }

private:
  /// An element's place is the number of those that come before it. Counting
  /// them takes the square of the length, but in vectors and with no branches.
  void sortByCounting(const Key *keys) {
    entries.resize(length);
    withRegisters([&](auto registers) {
      constexpr int kLanes =
          std::min(decltype(registers)::template kLanes<Key>, 16);
      using Keys = Vector<Key, kLanes>;
      for (int64_t first = 0; first < length; first += kLanes) {
        int64_t end = std::min(first + kLanes, length);
        Keys own =
            LaneAccess<Key, kLanes, true>(end - first).load(keys + first);
        Keys lane;
        for (int i = 0; i < kLanes; ++i)
          lane[i] = i;
        // A comparison gives -1 where it holds.
        Keys places = 0;
        for (int64_t i = 0; i < first; ++i)
          places -= keys[i] <= own;
        for (int64_t i = first; i < end; ++i)
          places -= (keys[i] < own) |
                    ((keys[i] == own) & (static_cast<Key>(i - first) < lane));
        for (int64_t i = end; i < length; ++i)
          places -= keys[i] < own;
        Key found[kLanes];
        std::memcpy(found, &places, sizeof found);
        for (int64_t i = first; i < end; ++i)
          entries[found[i - first]] = entryAt(keys, i);
      }
    });
  }

  /// Of the blocks' least keys, `needed` are at most some bound. So no key
  /// above that bound is needed, and most blocks can be passed over.
  void selectLeast(const Key *keys) {
    constexpr int64_t kLanes = 16;
    int64_t block =
        kLanes * std::lround(std::sqrt(length / needed) / kLanes + 0.5);
    minima.resize(divideRoundingUp(length, block));
    withRegisters([&](auto) {
      LaneAccess<Key, kLanes, false> access;
      // The last vector may overlap the one before it.
      for (int64_t first = 0; first + kLanes <= length; first += block) {
        auto least = access.load(keys + first);
        for (int64_t i = first + kLanes; i < first + block; i += kLanes)
          least = __builtin_elementwise_min(
              least, access.load(keys + std::min(i, length - kLanes)));
        minima[first / block] = __builtin_reduce_min(least);
      }
    });
    if (int64_t rest = length % block; 0 < rest && rest < kLanes)
      minima.back() = *std::min_element(keys + length - rest, keys + length);
    ranked = minima;
    std::ranges::nth_element(ranked, ranked.begin() + needed - 1);
    Key bound = ranked[needed - 1];

    entries.clear();
    int64_t ties = 0;
    for (int64_t b = 0; b < std::ssize(minima); ++b)
      if (minima[b] < bound || (minima[b] == bound && ties < needed))
        for (int64_t i = b * block; i < std::min((b + 1) * block, length); ++i)
          if (keys[i] < bound || (keys[i] == bound && ties++ < needed))
            entries.push_back(entryAt(keys, i));
    std::ranges::nth_element(entries, entries.begin() + needed - 1);
    std::sort(entries.begin(), entries.begin() + needed);
  }

  /// A radix sort from the lowest byte up.
  void sortByDigits(const Key *keys) {
    auto digitOf = [](Key key, size_t place) {
      return static_cast<uint8_t>((key ^ std::numeric_limits<Key>::min()) >>
                                  8 * place);
    };
    entries.resize(length);
    spare.resize(length);
    std::array<std::array<uint32_t, 256>, sizeof(Key)> counts{};
    for (int64_t i = 0; i < length; ++i) {
      entries[i] = entryAt(keys, i);
      for (size_t place = 0; place < sizeof(Key); ++place)
        ++counts[place][digitOf(keys[i], place)];
    }
    for (size_t place = 0; place < sizeof(Key); ++place) {
      std::array<uint32_t, 256> &next = counts[place];
      if (next[digitOf(keys[0], place)] == length)
        continue;
      std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
      for (Entry entry : entries)
        spare[next[digitOf(entry.key, place)]++] = entry;
      entries.swap(spare);
    }
  }

  static Entry entryAt(const Key *keys, int64_t i) {
    return {keys[i], static_cast<uint32_t>(i)};
  }

  int64_t length, needed;
  std::vector<Entry> entries, spare;
  std::vector<Key> minima, ranked;
};

template <typename Key>
class SortKernel : public LibraryKernel {
public:
  explicit SortKernel(const Sort &sort) : sort(sort) {}

  void run(const KernelCall &call) override {
    if (sort.count == 0 || sort.needed == 0)
      return;
    int threads = sort.count < kMinSharedElements ? 1 : call.options.threads;
    shareOut(sort.count, sort.length, threads, [&](int64_t start, int64_t end) {
      RowSorter<Key> sorter(sort.length, sort.needed);
      for (; start < end; start += sort.length) {
        const Entry *order =
            sorter.sort(static_cast<const Key *>(call.addresses[0]) + start);
        for (size_t input = 0; input < sort.elementBytes.size(); ++input)
          permute(call, input, start, order);
      }
    });
  }

private:
  using Entry = RowSorter<Key>::Entry;

  void permute(const KernelCall &call, size_t input, int64_t start,
               const Entry *order) const {
    auto move = [&](auto size) {
      auto *from = static_cast<std::byte *>(call.addresses[input]);
      auto *to = static_cast<std::byte *>(
          call.addresses[sort.elementBytes.size() + input]);
      for (int64_t i = 0, end = sort.needed; i < end; ++i)
        std::memcpy(to + (start + i) * size,
                    from + (start + order[i].index) * size, size);
    };
    // Keys and indices usually have this size, which is quicker as a constant.
    if (sort.elementBytes[input] == 4)
      move(std::integral_constant<size_t, 4>());
    else
      move(sort.elementBytes[input]);
  }

  const Sort &sort;
};

} // namespace

std::unique_ptr<LibraryKernel> makeKernel(const Sort &sort) {
  switch (sort.elementBytes.front()) {
  case 1:
    return std::make_unique<SortKernel<int8_t>>(sort);
  case 2:
    return std::make_unique<SortKernel<int16_t>>(sort);
  case 4:
    return std::make_unique<SortKernel<int32_t>>(sort);
  default:
    return std::make_unique<SortKernel<int64_t>>(sort);
  }
}

std::vector<int64_t> sortedOrder(std::span<const int64_t> keys) {
  std::vector<int64_t> order(keys.size());
  if (keys.empty())
    return order;
  RowSorter<int64_t> sorter(std::ssize(keys), std::ssize(keys));
  const auto *entry = sorter.sort(keys.data());
  for (int64_t &index : order)
    index = entry++->index;
  return order;
}

} // namespace statelift::exec
