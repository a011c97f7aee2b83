#include "State/KeyIndex.h"

#include <bit>
#include <numeric>

namespace statelift {

void KeyIndex::reserve(int64_t wanted) {
  constexpr int64_t kMaxKeys = 1 << 30;
  if (wanted <= capacity())
    return;
  require(wanted <= kMaxKeys, ErrorKind::Unsupported, wanted,
          " distinct keys are beyond the limit of ", kMaxKeys);
  size_t numSlots = std::bit_ceil(static_cast<size_t>(wanted) * 2);
  std::vector<Slot> old = std::exchange(slots, std::vector<Slot>(numSlots));
  // Whether a slot is free cannot be predicted, so those that are not are first
  // gathered with no branch.
  size_t numUsed = 0;
  for (Slot slot : old) {
    old[numUsed] = slot;
    numUsed += slot.id != kMissing;
  }
  for (Slot slot : ArrayRef(old).take_front(numUsed)) {
    size_t index = wrap(slot.hash);
    while (slots[index].id != kMissing)
      index = wrap(index + 1);
    slots[index] = slot;
  }
}

void KeyIndex::findBlock(TensorRows &rows, int64_t first, int64_t length,
                         Block &found) const {
  std::array<uint8_t, kBlockSize> pending;
  std::iota(pending.begin(), pending.begin() + length, 0);
  rows.withGetter([&](auto keyOf) {
    for (int64_t i = 0; i < length; ++i)
      found[i].hash = hashOf(keyOf(first + i));
  });
  // In each round, a search looks at one more slot, until that is free or has
  // its hash.
  const Slot *table = slots.data();
  size_t mask = slots.size() - 1;
  for (int64_t step = 0, left = length; left > 0; ++step)
    for (uint8_t i : ArrayRef(pending).take_front(std::exchange(left, 0))) {
      Slot slot = table[(found[i].hash + step) & mask];
      found[i].id = slot.id;
      pending[left] = i;
      left += int{slot.id != kMissing} & int{slot.hash != found[i].hash};
    }

  int64_t numHits = 0;
  for (int64_t i = 0; i < length; ++i) {
    pending[numHits] = i;
    numHits += found[i].id != kMissing;
  }
  ArrayRef hits = ArrayRef(pending).take_front(numHits);
  if (constexpr int32_t kMaxCachedKeys = 1 << 15; count > kMaxCachedKeys)
    for (uint8_t i : hits)
      keys.prefetch(found[i].id);
  // Different keys seldom have one hash.
  rows.withGetter([&](auto keyOf) {
    for (uint8_t i : hits)
      if (StringRef key = keyOf(first + i); !areEqual(keys[found[i].id], key))
        found[i].id = find({key, found[i].hash});
  });
}

int64_t KeyIndex::add(const Key &key, size_t freeSlot) {
  if (count == capacity()) {
    reserve(int64_t{count} + 1);
    freeSlot = slotOf(key);
  }
  keys.set(count, key.bytes);
  slots[freeSlot] = {key.hash, count};
  return count++;
}

int64_t KeyIndex::putBack(ByteRows &from, int64_t row) {
  Key key(from[row]);
  Slot &slot = slots[slotOf(key)];
  if (slot.id == kMissing) {
    keys.take(count, from, row);
    slot = {key.hash, count++};
  }
  return slot.id;
}

void KeyIndex::erase(int64_t id) {
  size_t hole = slotOf(Key(keys[id]));
  --count;
  slots[slotOf(Key(keys[count]))].id = static_cast<int32_t>(id);
  keys.take(id, keys, count);
  // A search stops at a free slot, so the keys that passed this one move back.
  for (size_t next = wrap(hole + 1); slots[next].id != kMissing;
       next = wrap(next + 1))
    if (wrap(next - slots[next].hash) >= wrap(next - hole))
      slots[std::exchange(hole, next)] = slots[next];
  slots[hole] = {};
}

} // namespace statelift
