#include "Standalone/Heap.h"

#include "Base/Memory.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <new>
#include <sys/mman.h>

namespace statelift::standalone {
namespace {

/// It lies just before the memory that is handed out.
struct alignas(std::max_align_t) Header {
  /// Null for a block from malloc.
  Heap *heap;
  uint32_t sizeClass;
  /// How far the memory is from the start of its block.
  uint32_t offset;
};

constexpr size_t kLargestBlock = size_t{1} << 56;

// There are four classes to each power of two: 64, 80, 96, 112, 128, 160...

constexpr size_t bytesOf(size_t sizeClass) {
  return (4 + sizeClass % 4) << (sizeClass / 4 + 4);
}

constexpr size_t classFor(size_t bytes) {
  size_t last = std::max(bytes, bytesOf(0)) - 1;
  size_t shift = std::bit_width(last) - 3;
  return 4 * shift + (last >> shift) - 19;
}

static_assert(classFor(1) == 0 && bytesOf(classFor(65)) == 80 &&
              bytesOf(classFor(128)) == 128 && bytesOf(classFor(129)) == 160);

} // namespace

Heap::Heap(size_t bytes, bool isShared)
    : start(static_cast<std::byte *>(
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      capacity(bytes), isShared(isShared) {
  if (start == MAP_FAILED)
    failForMemory();
  // A huge page would give each handle megabytes for its first few bytes.
  if (!isShared)
    madvise(start, bytes, MADV_NOHUGEPAGE);
}

Heap::~Heap() { munmap(start, capacity); }

std::byte *Heap::take(size_t sizeClass) {
  if (UnusedBlock *block = unused[sizeClass]) {
    unused[sizeClass] = block->next;
    return reinterpret_cast<std::byte *>(block);
  }
  size_t bytes = bytesOf(sizeClass);
  for (size_t offset = used; bytes <= capacity - offset;)
    if (used.compare_exchange_weak(offset, offset + bytes))
      return start + offset;
  return nullptr;
}

void *Heap::allocate(Heap *heap, size_t bytes, size_t alignment) {
  if (bytes > kLargestBlock)
    return nullptr;
  alignment = std::max(alignment, sizeof(Header));
  size_t sizeClass = classFor(bytes + alignment);
  std::byte *block = heap ? heap->take(sizeClass) : nullptr;
  if (!block) {
    heap = nullptr;
    block = static_cast<std::byte *>(std::malloc(bytes + alignment));
  }
  if (!block)
    return nullptr;
  std::byte *memory = __builtin_align_up(block + sizeof(Header), alignment);
  new (memory - sizeof(Header)) Header{heap, static_cast<uint32_t>(sizeClass),
                                       static_cast<uint32_t>(memory - block)};
  return memory;
}

void Heap::release(void *memory) {
  if (!memory)
    return;
  auto [heap, sizeClass, offset] = static_cast<Header *>(memory)[-1];
  std::byte *block = static_cast<std::byte *>(memory) - offset;
  if (!heap)
    std::free(block);
  else if (!heap->isShared)
    heap->unused[sizeClass] = new (block) UnusedBlock{heap->unused[sizeClass]};
}

} // namespace statelift::standalone
