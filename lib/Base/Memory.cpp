#include "Base/Memory.h"

#include "Base/Arithmetic.h"
#include "Base/Machine.h"

#include <algorithm>
#include <memory>
#include <sys/mman.h>

namespace statelift {
namespace {

/// How many bytes are allocated between two readings of the system's free
/// memory. Filling the larger stride takes far longer than a reading, but a
/// small container needs readings more often.
constexpr uint64_t kMinStride = 8 << 20;
constexpr uint64_t kMaxStride = 64 << 20;
constexpr uint64_t kStridesPerLimit = 32;

constexpr size_t kHugePageBytes = 2 << 20;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Error kNoMemory(
    "there is not enough memory; use a smaller model or smaller inputs",
    ErrorKind::OutOfMemory);

} // namespace

bool hasMemoryFor(uint64_t bytes) {
  // Small requests count too, since enough of them fill any machine.
  thread_local uint64_t unchecked = 0;
  thread_local uint64_t stride = kMinStride;
  unchecked = saturatingSum(unchecked, bytes);
  if (unchecked < stride)
    return true;
  // The reading allocates too, and must not start another.
  unchecked = 0;
  stride = kMaxStride;
  MemoryRoom room = memoryRoom();
  stride = std::clamp(room.limit / kStridesPerLimit, kMinStride, kMaxStride);
  return saturatingSum(bytes, 2 * stride) <= room.available;
}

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
