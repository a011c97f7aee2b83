#include "Engine/Plan/LibraryCalls.h"
#include "IR/Attributes.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// How many of the first elements of each sorted row are read.
int64_t neededOf(SortOp sort) {
  int64_t needed = 0;
  for (Operation *user : sort->getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    needed = std::max(needed, slice ? slice.getLimitIndices().back()
                                    : shapeOf(sort.getResult(0)).back());
  }
  return needed;
}

template <typename Key>
LibraryCall sortRows(SortOp sort) {
  Value keys = sort.getInputs().front();
  auto sizes = llvm::map_to_vector(sort.getInputs(),
                                   [](Value v) { return sizeOf(dtypeOf(v)); });
  return [sizes, count = numElements(keys), length = shapeOf(keys).back(),
          needed = neededOf(sort)](void *const *addresses,
                                   const CallOptions &) {
    // The index breaks ties, which makes the sort stable.
    thread_local std::vector<std::pair<int64_t, int64_t>> row;
    row.resize(length);
    for (int64_t start = 0; start < count; start += length) {
      for (int64_t i = 0; i < length; ++i)
        row[i] = {static_cast<const Key *>(addresses[0])[start + i], start + i};
      // A heap is the quicker only for a few.
      if (8 * needed < length)
        std::ranges::partial_sort(row, row.begin() + needed);
      else
        std::ranges::sort(row);
      for (auto [input, size] : llvm::enumerate(sizes)) {
        auto *from = static_cast<std::byte *>(addresses[input]);
        auto *to = static_cast<std::byte *>(addresses[sizes.size() + input]);
        for (int64_t i = 0; i < needed; ++i)
          std::copy_n(from + row[i].second * size, size,
                      to + (start + i) * size);
      }
    }
  };
}

} // namespace

LibraryCall makeSort(SortOp sort) {
  constexpr std::array kSorts{sortRows<int8_t>, sortRows<int16_t>,
                              sortRows<int32_t>, sortRows<int64_t>};
  return kSorts[llvm::Log2_64(sizeOf(dtypeOf(sort->getOperand(0))))](sort);
}

} // namespace statelift::engine
