#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <unordered_set>

namespace statelift::exec {

struct DerivedEntry;

/// Tracks what has been computed from one value of a variable, or from a
/// constant. It lives as long as that value, so forks that share the value
/// share the results. It is thread-safe. DerivedCache.h describes the cache.
class DerivedValues {
public:
  DerivedValues() = default;
  DerivedValues(const DerivedValues &) = delete;
  ~DerivedValues() { forget(); }

  /// Frees all that was derived from the value, which is about to be
  /// overwritten. No other thread may be using the value.
  void forget() noexcept {
    if (stamp.load(std::memory_order_relaxed) != 0)
      dropEntries();
  }

  /// Returns a nonzero number that no other value has ever had. It changes with
  /// each `forget`.
  uint64_t version() {
    uint64_t known = stamp.load(std::memory_order_relaxed);
    return known != 0 ? known : assignVersion();
  }

private:
  friend class DerivedCache;

  void dropEntries() noexcept;
  uint64_t assignVersion();

  /// Zero until a version is asked for, and until then there are no entries.
  std::atomic<uint64_t> stamp = 0;
  /// The entries that have this value among their sources, and its share of
  /// their bytes. The cache's lock guards both. The set is made with its
  /// first entry, since each fork has many small values that never get one.
  std::unique_ptr<std::unordered_set<DerivedEntry *>> entries;
  int64_t chargedBytes = 0;
};

} // namespace statelift::exec
