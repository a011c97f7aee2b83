// Copies of matrices in the order in which a kernel reads them.
#pragma once

#include "statelift/Tensor.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <mutex>

namespace statelift::library {

inline constexpr int64_t kMaxPackedColumns = 1024;

/// Copies `from[term + column]` into panels of `width` columns. A panel has its
/// terms one after another, and is as large even if it is not full.
template <typename T>
void pack(const T *from, llvm::ArrayRef<int64_t> terms,
          llvm::ArrayRef<int64_t> columns, int64_t width, T *to);

/// The packed form of a weight, which lasts until the weight changes.
class PackedWeight {
public:
  /// Gives null for a `version` that is zero, or that it sees for the first
  /// time, since that one may never be used again.
  std::shared_ptr<const Tensor> get(const void *weight, uint64_t version,
                                    llvm::function_ref<Tensor()> makePacked);

private:
  std::mutex mutex;
  std::pair<const void *, uint64_t> lastSeen;
  std::shared_ptr<const Tensor> packed;
};

} // namespace statelift::library
