#pragma once

#include "State/ByteRows.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/xxhash.h"

#include <array>

namespace statelift {

/// A hash set that numbers its keys from 0, as they arrive. One search spends
/// its time waiting on memory and on mispredicted branches. Unlike the maps of
/// libraries, this one searches for a block of keys at once, which avoids both,
/// and can undo a removal with no memory.
class KeyIndex {
public:
  /// The bytes of a key, as `TensorRows` gives them, with their hash.
  struct Key {
    explicit Key(StringRef bytes) : bytes(bytes), hash(hashOf(bytes)) {}
    Key(StringRef bytes, uint32_t hash) : bytes(bytes), hash(hash) {}

    StringRef bytes;
    uint32_t hash;
  };
  static constexpr int64_t kMissing = -1;

  /// Each key is `width` elements of `dtype`.
  KeyIndex(DType dtype, int64_t width) : keys(dtype, width) {}

  int64_t size() const { return count; }
  /// The most keys that it can hold before it grows.
  int64_t capacity() const { return std::ssize(slots) / 2; }
  void reserve(int64_t wanted);

  StringRef operator[](int64_t id) const { return keys[id]; }
  int64_t find(const Key &key) const { return slots[slotOf(key)].id; }
  /// Returns the key's number, which is new if the key is. If this throws, the
  /// set is as it was.
  int64_t insert(const Key &key) {
    size_t slot = slotOf(key);
    return slots[slot].id != kMissing ? slots[slot].id : add(key, slot);
  }
  /// The last key takes the number of the one that is erased. This needs no
  /// memory.
  void erase(int64_t id);
  /// As `insert`, for a row that the set has held before, and which it may take
  /// over. The set never shrinks, so this needs no memory.
  int64_t putBack(ByteRows &from, int64_t row);

  /// Calls `visit` with each of the first `numRows` rows, its key, and what
  /// `find` gave for that a few visits ago.
  template <typename Visit>
  void forEachKey(TensorRows &rows, int64_t numRows, Visit visit) const {
    rows.withGetter([&](auto keyOf) {
      Block block;
      for (int64_t first = 0; first < numRows; first += kBlockSize) {
        int64_t length = std::min(kBlockSize, numRows - first);
        findBlock(rows, first, length, block);
        for (int64_t i = 0; i < length; ++i) [[clang::always_inline]]
          visit(first + i, Key(keyOf(first + i), block[i].hash), block[i].id);
      }
    });
  }

private:
  struct Slot {
    uint32_t hash = 0;
    int32_t id = kMissing;
  };
  static constexpr int64_t kBlockSize = 256;
  using Block = std::array<Slot, kBlockSize>;

  /// Sets the first `length` of `found` to the hash and number of each key.
  void findBlock(TensorRows &rows, int64_t first, int64_t length,
                 Block &found) const;

  template <typename Word>
  static Word wordOf(StringRef bytes) {
    return llvm::support::endian::read<Word, 1>(bytes.begin(),
                                                llvm::endianness::native);
  }

  /// It makes no call for a key that is one number.
  static uint32_t hashOf(StringRef bytes) {
    if (bytes.size() != 8 && bytes.size() != 4)
      return llvm::xxh3_64bits(bytes);
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    uint64_t word =
        bytes.size() == 8 ? wordOf<uint64_t>(bytes) : wordOf<uint32_t>(bytes);
    word = (word ^ word >> 32) * kGoldenRatio;
    return (word ^ word >> 32) * kGoldenRatio >> 32;
  }

  /// As `==`, but with no call for keys that are one number.
  static bool areEqual(StringRef a, StringRef b) {
    if (a.size() == 8 && b.size() == 8)
      return wordOf<uint64_t>(a) == wordOf<uint64_t>(b);
    if (a.size() == 4 && b.size() == 4)
      return wordOf<uint32_t>(a) == wordOf<uint32_t>(b);
    return a == b;
  }

  size_t wrap(size_t index) const { return index & (slots.size() - 1); }
  /// Returns the key's slot, or else the free one where it would go.
  size_t slotOf(const Key &key) const {
    size_t index = wrap(key.hash);
    while (slots[index].id != kMissing &&
           (slots[index].hash != key.hash ||
            !areEqual(keys[slots[index].id], key.bytes)))
      index = wrap(index + 1);
    return index;
  }
  int64_t add(const Key &key, size_t freeSlot);

  /// The number of slots is a power of two, and at least half of them are free.
  std::vector<Slot> slots = std::vector<Slot>(2);
  ByteRows keys;
  int32_t count = 0;
};

} // namespace statelift
