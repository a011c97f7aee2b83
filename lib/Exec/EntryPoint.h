// The interface between the walker and generated code.
#pragma once

#include <cstdint>
#include <memory>

namespace statelift::exec {

/// A routine's native code. A kernel reads its free `numbers`, and runs the
/// range [begin, end) of its outermost loop. For a whole loop, `numbers` points
/// to a LoopCallbacks. Returns one of the values below, or the index of the
/// loop's check that failed.
using EntryPoint = int32_t (*)(void *const *buffers, const int64_t *numbers,
                               int64_t begin, int64_t end);
inline constexpr int32_t kNoFailure = -1;
inline constexpr int32_t kEndedByCallback = -2;

struct LoadedRoutine {
  EntryPoint entry = nullptr;
  /// Keeps the code in memory. It is null for code that is linked in.
  std::shared_ptr<const void> owner;
};

/// The functions that a whole loop calls while it runs. Each is passed this
/// very object. If one returns nonzero, the loop returns kEndedByCallback.
struct LoopCallbacks {
  int32_t (*isCancelled)(LoopCallbacks *) noexcept;
  int32_t (*save)(LoopCallbacks *, int64_t which,
                  void *const *operands) noexcept;
  /// The free numbers of the loop's kernels.
  const int64_t *numbers;
};

} // namespace statelift::exec
