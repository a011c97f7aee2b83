#include "Base/Memory.h"

#include <memory>
#include <sys/mman.h>

namespace statelift {
namespace {

constexpr size_t kHugePageBytes = 2 << 20;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Error kNoMemory(
    "there is not enough memory; use a smaller model or smaller inputs",
    ErrorKind::OutOfMemory);

} // namespace

void preferHugePages(std::span<std::byte> memory) {
  void *start = memory.data();
  size_t size = memory.size();
  if (std::align(kHugePageBytes, kHugePageBytes, start, size))
    madvise(start, size - size % kHugePageBytes, MADV_HUGEPAGE);
}

void failForMemory() { throw Error(kNoMemory); }

Error toError(const std::exception &exception) {
  if (const auto *error = dynamic_cast<const Error *>(&exception))
    return *error;
  if (dynamic_cast<const std::bad_alloc *>(&exception) ||
      dynamic_cast<const std::length_error *>(&exception))
    return kNoMemory;
  return Error(exception.what());
}

} // namespace statelift
