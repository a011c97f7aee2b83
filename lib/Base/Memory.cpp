#include "Base/Memory.h"

#include "Base/Machine.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <sys/mman.h>

namespace statelift {
namespace {

/// How much is allocated between two looks at the system. Filling the greater
/// takes far longer than a look, but a small container needs them more often.
constexpr uint64_t kMinStride = 8 << 20;
constexpr uint64_t kMaxStride = 64 << 20;
constexpr uint64_t kStridesPerLimit = 32;

constexpr size_t kHugePageBytes = 2 << 20;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const Error kNoMemory(
    "there is not enough memory; use a smaller model or smaller inputs",
    ErrorKind::OutOfMemory);

/// LLVM would end the process. This copy of it is ours alone.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const bool kLlvmThrows = [] {
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { failForMemory(); });
  return true;
}();

} // namespace

bool hasMemoryFor(uint64_t bytes) {
  // Small requests count too, since enough of them fill any machine.
  thread_local uint64_t unchecked = 0;
  thread_local uint64_t stride = kMinStride;
  unchecked = llvm::SaturatingAdd(unchecked, bytes);
  if (unchecked < stride)
    return true;
  // The look itself allocates.
  unchecked = 0;
  stride = kMaxStride;
  MemoryRoom room = memoryRoom();
  stride = std::clamp(room.limit / kStridesPerLimit, kMinStride, kMaxStride);
  return llvm::SaturatingAdd(bytes, 2 * stride) <= room.available;
}

void preferHugePages(std::span<std::byte> memory) {
  void *start = memory.data();
  size_t size = memory.size();
  if (std::align(kHugePageBytes, kHugePageBytes, start, size))
    madvise(start, llvm::alignDown(size, kHugePageBytes), MADV_HUGEPAGE);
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
