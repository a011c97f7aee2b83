#pragma once

#include "Text/Llvm.h"

#include <string>
#include <vector>

namespace statelift {

/// A hash map from bytes to bytes. A search in a large map waits on memory
/// twice, for a slot and then for its entry. Unlike LLVM's maps, this one lets
/// a batch of searches prefetch both.
class ByteMap {
public:
  struct Entry {
    std::string key, value;
  };

  int64_t size() const { return std::ssize(all); }
  /// The most keys that it can hold before it grows.
  int64_t capacity() const { return std::ssize(slots) / 2; }
  ArrayRef<Entry> entries() const { return all; }
  void reserve(int64_t count);

  /// Returns null if there is no such key.
  const std::string *find(StringRef key) const;
  /// Each returns the value that the key had. If `set` throws, the map is as it
  /// was. `erase` needs no memory.
  std::optional<std::string> set(StringRef key, StringRef value);
  std::optional<std::string> erase(StringRef key);
  /// Puts back an entry that was overwritten or erased. The map never shrinks,
  /// so this needs no memory.
  void putBack(Entry entry);

  void prefetchSlot(StringRef key) const;
  /// Call this a few searches after `prefetchSlot`, once the slot has arrived.
  void prefetchEntry(StringRef key) const;

private:
  static constexpr uint32_t kFree = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = kFree;
  };

  size_t wrap(size_t index) const { return index & (slots.size() - 1); }
  /// Returns the key's slot, or else the free one where it would go.
  size_t slotOf(StringRef key, uint32_t hash) const;

  /// The number of slots is a power of two, and at least half of them are free.
  std::vector<Slot> slots = std::vector<Slot>(2);
  std::vector<Entry> all;
};

} // namespace statelift
