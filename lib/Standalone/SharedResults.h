// A library's cache of derived values, which takes no lock. What is derived
// only from data that never changes is kept once, for all handles, and until
// the last of them goes. All else is kept by the slot that asked for it, and is
// computed again in the same memory.
#pragma once

#include "Exec/DerivedCache.h"
#include "Standalone/Loan.h"

namespace statelift::standalone {

class SharedResults {
public:
  explicit SharedResults(size_t reservedBytes)
      : heap(reservedBytes, /*isShared=*/true) {}
  ~SharedResults();

  /// Says that a value will not change for as long as the cache lives.
  static void markUnchanging(exec::DerivedValues &value);
  static bool isUnchanging(uint64_t version);

  /// What is derived, from which versions of its sources.
  struct Key {
    std::string_view recipe;
    std::span<const uint64_t> versions;
  };

  /// Returns the results if they are ready, and otherwise null.
  exec::DerivedResults *find(Key key) const;
  /// Like `find`, but computes them unless another thread is doing so.
  exec::DerivedResults *get(Key key, std::span<const int64_t> resultBytes,
                            FunctionRef<void(exec::DerivedResults &)> compute,
                            Loan &loan);

private:
  struct Entry;

  static Entry *findFrom(Entry *first, Key key);

  Heap heap;
  /// Entries are only ever added, at the front.
  std::atomic<Entry *> latest = nullptr;
};

} // namespace statelift::standalone
