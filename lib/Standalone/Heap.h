#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace statelift::standalone {

/// Memory that has been reserved ahead of a call. To take a block or to give
/// one back costs a few instructions, and no lock or system call. Pages that no
/// block has touched cost nothing.
class Heap {
public:
  /// Throws Error if the system refuses. If `isShared`, threads may take blocks
  /// at once, and none is used again.
  Heap(size_t bytes, bool isShared);
  Heap(const Heap &) = delete;
  ~Heap();

  /// Allocates in `heap`, or by malloc if that is null or full. Returns null if
  /// there is no memory.
  static void *allocate(Heap *heap, size_t bytes, size_t alignment);
  /// A block knows where it came from, and that heap must still be there.
  static void release(void *memory);

private:
  static constexpr size_t kNumClasses = 256;

  struct UnusedBlock {
    UnusedBlock *next;
  };

  std::byte *take(size_t sizeClass);

  std::byte *start;
  size_t capacity;
  bool isShared;
  std::atomic<size_t> used = 0;
  /// For each class of sizes, a list that is linked through its blocks.
  std::array<UnusedBlock *, kNumClasses> unused{};
};

} // namespace statelift::standalone
