// Copies of matrices in the order in which a kernel reads them.
#pragma once

#include <cstdint>
#include <span>

namespace statelift::exec {

inline constexpr int64_t kMaxPackedColumns = 1024;

/// Copies `from[term + column]` into panels of `width` columns. A panel holds
/// its terms one after another, and takes its full size even if it has fewer
/// columns.
template <typename T>
void pack(const T *from, std::span<const int64_t> terms,
          std::span<const int64_t> columns, int64_t width, T *to);

} // namespace statelift::exec
