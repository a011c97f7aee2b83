#pragma once

#include "Base/Arithmetic.h"
#include "Exec/Kernels/Vectors.h"

#include <array>
#include <memory>
#include <tuple>
#include <utility>

namespace statelift::exec {

/// Uninitialized memory for one task. The thread keeps the memory for its next
/// task, unless it is very large. A task within a task may have one too.
class Workspace {
public:
  Workspace();
  Workspace(const Workspace &) = delete;
  ~Workspace();

  /// Returns an array of each type, with that many elements. Each starts a
  /// cache line. Any earlier arrays are lost.
  template <typename... Types, typename... Counts>
  std::tuple<Types *...> arrays(Counts... counts) {
    Line *next = reserve((linesFor<Types>(counts) + ...));
    return {reinterpret_cast<Types *>(
        std::exchange(next, next + linesFor<Types>(counts)))...};
  }

private:
  struct alignas(kCacheLine) Line {
    std::array<std::byte, kCacheLine> bytes;
  };
  struct Memory;

  template <typename T>
  static int64_t linesFor(int64_t count) {
    return divideRoundingUp<int64_t>(count * sizeof(T), kCacheLine);
  }

  Line *reserve(int64_t lines);

  Memory &memory;
};

} // namespace statelift::exec
