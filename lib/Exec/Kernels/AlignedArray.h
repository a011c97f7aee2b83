#pragma once

#include "Exec/Kernels/Vectors.h"

#include <memory>

namespace statelift::exec {

/// Uninitialized scratch space that starts on a cache line.
template <typename T>
class AlignedArray {
public:
  explicit AlignedArray(int64_t count)
      : storage(std::make_unique_for_overwrite<std::byte[]>(count * sizeof(T) +
                                                            kCacheLine)) {}

  T *data() const {
    return reinterpret_cast<T *>(__builtin_align_up(storage.get(), kCacheLine));
  }

private:
  std::unique_ptr<std::byte[]> storage;
};

} // namespace statelift::exec
