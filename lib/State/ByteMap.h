#pragma once

#include "IR/Mlir.h"

#include <string>
#include <vector>

namespace statelift {

/// A hash map from bytes to bytes. A search in a large map waits on memory
/// twice, for a slot and then for its entry. Unlike LLVM's maps, this one lets
/// a batch of searches ask for both ahead of time.
class ByteMap {
public:
  struct Entry {
    std::string key, value;
  };

  int64_t size() const { return std::ssize(all); }
  ArrayRef<Entry> entries() const { return all; }
  void reserve(int64_t count);

  /// Null if there is no such key.
  const std::string *find(StringRef key) const;
  /// These two give the value that the key had.
  std::optional<std::string> set(StringRef key, StringRef value);
  std::optional<std::string> erase(StringRef key);

  void prefetchSlot(StringRef key) const;
  /// Some searches after the key's slot was asked for.
  void prefetchEntry(StringRef key) const;

private:
  static constexpr uint32_t kFree = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = kFree;
  };

  size_t wrap(size_t index) const { return index & (slots.size() - 1); }
  /// The key's slot, or else the free one where it would go.
  size_t slotOf(StringRef key, uint32_t hash) const;

  /// A power of two of them, at least half of which are free.
  std::vector<Slot> slots = std::vector<Slot>(2);
  std::vector<Entry> all;
};

} // namespace statelift
