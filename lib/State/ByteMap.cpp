#include "State/ByteMap.h"

#include "Base/Fail.h"
#include "llvm/Support/xxhash.h"

#include <bit>

namespace statelift {
namespace {

uint32_t hashOf(StringRef key) { return llvm::xxh3_64bits(key); }

} // namespace

size_t ByteMap::slotOf(StringRef key, uint32_t hash) const {
  size_t index = wrap(hash);
  while (slots[index].entry != kFree &&
         (slots[index].hash != hash || all[slots[index].entry].key != key))
    index = wrap(index + 1);
  return index;
}

void ByteMap::reserve(int64_t count) {
  if (count <= capacity())
    return;
  require(count <= INT32_MAX, ErrorKind::Unsupported, "a table cannot hold ",
          count, " keys");
  size_t numSlots = std::bit_ceil(static_cast<size_t>(count) * 2);
  all.reserve(numSlots / 2);
  for (Slot slot : std::exchange(slots, std::vector<Slot>(numSlots)))
    if (slot.entry != kFree)
      slots[slotOf(all[slot.entry].key, slot.hash)] = slot;
}

const std::string *ByteMap::find(StringRef key) const {
  uint32_t entry = slots[slotOf(key, hashOf(key))].entry;
  return entry == kFree ? nullptr : &all[entry].value;
}

std::optional<std::string> ByteMap::set(StringRef key, StringRef value) {
  reserve(size() + 1);
  uint32_t hash = hashOf(key);
  Slot &slot = slots[slotOf(key, hash)];
  if (slot.entry != kFree)
    return std::exchange(all[slot.entry].value, value.str());
  all.push_back({key.str(), value.str()});
  slot = {hash, static_cast<uint32_t>(size() - 1)};
  return std::nullopt;
}

void ByteMap::putBack(Entry entry) {
  uint32_t hash = hashOf(entry.key);
  Slot &slot = slots[slotOf(entry.key, hash)];
  if (slot.entry != kFree) {
    all[slot.entry].value = std::move(entry.value);
    return;
  }
  all.push_back(std::move(entry));
  slot = {hash, static_cast<uint32_t>(size() - 1)};
}

std::optional<std::string> ByteMap::erase(StringRef key) {
  size_t hole = slotOf(key, hashOf(key));
  uint32_t entry = slots[hole].entry;
  if (entry == kFree)
    return std::nullopt;
  // The last entry moves into the place of the erased one.
  slots[slotOf(all.back().key, hashOf(all.back().key))].entry = entry;
  std::swap(all[entry], all.back());
  std::string value = std::move(all.back().value);
  all.pop_back();
  // A search stops at a free slot, so the keys that passed this one move back.
  for (size_t next = wrap(hole + 1); slots[next].entry != kFree;
       next = wrap(next + 1))
    if (wrap(next - slots[next].hash) >= wrap(next - hole))
      slots[std::exchange(hole, next)] = slots[next];
  slots[hole] = {};
  return value;
}

void ByteMap::prefetchSlot(StringRef key) const {
  __builtin_prefetch(&slots[wrap(hashOf(key))]);
}

void ByteMap::prefetchEntry(StringRef key) const {
  uint32_t hash = hashOf(key);
  for (size_t index = wrap(hash); slots[index].entry != kFree;
       index = wrap(index + 1))
    if (slots[index].hash == hash) {
      __builtin_prefetch(&all[slots[index].entry].key);
      __builtin_prefetch(&all[slots[index].entry].value);
      return;
    }
}

} // namespace statelift
