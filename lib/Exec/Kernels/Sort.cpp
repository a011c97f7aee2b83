#include "Exec/Kernels/Sort.h"

#include <algorithm>

namespace statelift::exec {
namespace {

template <typename Key>
class SortKernel : public LibraryKernel {
public:
  explicit SortKernel(const Sort &sort) : sort(sort) {}

  void run(const KernelCall &call) override {
    const auto &[sizes, count, length, needed] = sort;
    const auto *keys = static_cast<const Key *>(call.addresses[0]);
    // Each key is paired with its index, which breaks ties in a stable way.
    thread_local std::vector<std::pair<int64_t, int64_t>> row;
    row.resize(length);
    for (int64_t start = 0; start < count; start += length) {
      for (int64_t i = 0; i < length; ++i)
        row[i] = {keys[start + i], start + i};
      // A partial sort is quicker only where few elements are needed.
      if (8 * needed < length)
        std::ranges::partial_sort(row, row.begin() + needed);
      else
        std::ranges::sort(row);
      for (size_t input = 0; input < sizes.size(); ++input) {
        size_t size = sizes[input];
        auto *from = static_cast<std::byte *>(call.addresses[input]);
        auto *to =
            static_cast<std::byte *>(call.addresses[sizes.size() + input]);
        for (int64_t i = 0; i < needed; ++i)
          std::copy_n(from + row[i].second * size, size,
                      to + (start + i) * size);
      }
    }
  }

private:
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

} // namespace statelift::exec
