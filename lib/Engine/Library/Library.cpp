#include "Engine/Library/Library.h"

#include "Engine/Library/Contract.h"
#include "Support/Attributes.h"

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
LibraryCall makeSort(SortOp sort) {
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

bool usesLibrary(Operation *op) {
  return isa<library::ContractOp, SortOp, FftOp>(op);
}

LibraryCall makeLibraryCall(Operation *op) {
  if (auto contract = dyn_cast<library::ContractOp>(op))
    return library::makeContraction(contract);
  if (auto fft = dyn_cast<FftOp>(op))
    return makeFourierTransform(fft);
  constexpr std::array kSorts{makeSort<int8_t>, makeSort<int16_t>,
                              makeSort<int32_t>, makeSort<int64_t>};
  return kSorts[llvm::Log2_64(sizeOf(dtypeOf(op->getOperand(0))))](
      cast<SortOp>(op));
}

} // namespace statelift::engine
