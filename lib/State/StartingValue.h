#pragma once

#include "Text/Llvm.h"

#include <atomic>
#include <mutex>

namespace statelift {

/// What a variable or a table holds in each state that has not written it. It
/// is loaded once, when some state first needs it. Threads may use it at once.
template <typename T>
class StartingValue {
public:
  /// Returns null if it is not loaded. This takes no lock, and the result is
  /// valid until `release`.
  T *peek() const { return pointer.load(std::memory_order_acquire); }

  /// Returns the value, after calling `load` if it is not loaded.
  std::shared_ptr<T> share(function_ref<std::shared_ptr<T>()> load) {
    std::scoped_lock lock(mutex);
    if (!held)
      hold(load());
    return held;
  }

  /// Sets the value to an initializer's result. That cannot be loaded again
  /// from a file, so it is never released.
  void pin(std::shared_ptr<T> value) {
    std::scoped_lock lock(mutex);
    // Another thread may still be reading what it has peeked at.
    if (held)
      replaced.push_back(held);
    hold(std::move(value));
    pinned = true;
  }
  bool isPinned() const { return pinned; }

  /// Drops a value that can be loaded again. No other thread may be using it.
  void release() noexcept {
    std::scoped_lock lock(mutex);
    if (!pinned)
      hold(nullptr);
  }

private:
  void hold(std::shared_ptr<T> value) {
    held = std::move(value);
    pointer.store(held.get(), std::memory_order_release);
  }

  std::mutex mutex;
  std::shared_ptr<T> held;
  std::atomic<T *> pointer = nullptr;
  std::atomic<bool> pinned = false;
  std::vector<std::shared_ptr<T>> replaced;
};

/// Whether nothing else refers to the object, which may then be overwritten.
template <typename T>
bool isSoleOwner(const std::shared_ptr<T> &object) {
  // use_count is a relaxed load. The copy is made only for its atomic updates
  // of the count, which order our writes after the reads of earlier owners.
  return object.use_count() == 1 && std::shared_ptr<T>(object) != nullptr;
}

} // namespace statelift
