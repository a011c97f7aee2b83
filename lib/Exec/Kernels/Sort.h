#pragma once

#include "Exec/Kernels/LibraryKernel.h"

namespace statelift::exec {

/// A stable sort of the rows of several arrays, by the signed integers in the
/// first of them.
struct Sort {
  /// The size of an element of each array.
  std::vector<size_t> elementBytes;
  /// The number of elements in all, and in a row.
  int64_t count, length;
  /// Only this many of the first elements of each sorted row are written.
  int64_t needed;
};

std::unique_ptr<LibraryKernel> makeKernel(const Sort &sort);

/// Returns the indices that stably sort fewer than 2^32 keys.
std::vector<int64_t> sortedOrder(std::span<const int64_t> keys);

} // namespace statelift::exec
