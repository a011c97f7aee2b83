#pragma once

#include <atomic>
#include <cstdint>

namespace statelift::engine {

/// What has been computed from one value of a variable. It lives as long as
/// that value, so forks that share the value share this too. Threads may use it
/// at once.
class DerivedValues {
public:
  /// The value is about to be overwritten. No other thread is using it.
  void forget() noexcept { stamp.store(0, std::memory_order_relaxed); }

  /// A number that no other value of any variable has, and that is not zero.
  uint64_t version() {
    static std::atomic<uint64_t> last = 0;
    if (uint64_t none = 0; stamp == none)
      stamp.compare_exchange_strong(none, ++last);
    return stamp;
  }

private:
  std::atomic<uint64_t> stamp = 0;
};

} // namespace statelift::engine
