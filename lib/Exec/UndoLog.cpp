#include "Exec/UndoLog.h"

#include "Base/Memory.h"

#include <algorithm>
#include <cstring>

namespace statelift::exec {

void UndoLog::begin(const Tensor &target) {
  end();
  buffer = {target.data(), target.byteSize()};
}

void UndoLog::save(size_t offset, size_t size) {
  if (hasSnapshot)
    return;
  // A vector may reserve twice what it holds, so the log switches to a snapshot
  // at half the buffer's size.
  if (2 * (entries.size() + size + sizeof(Entry)) > buffer.size())
    return saveAll();
  size_t used = entries.size();
  entries.resize(used + size + sizeof(Entry));
  Entry entry{offset, size};
  std::memcpy(&entries[used], &buffer[offset], size);
  std::memcpy(&entries[used + size], &entry, sizeof(Entry));
}

void UndoLog::saveAll() {
  if (hasSnapshot)
    return;
  if (!snapshot || snapshot.byteSize() != buffer.size()) {
    requireMemory(buffer.size(), 1, "the copy of a variable of ", buffer.size(),
                  " bytes that a failed call would go back to");
    snapshot = Tensor(DType::UInt8, {std::ssize(buffer)});
  }
  std::ranges::copy(buffer, snapshot.data());
  replayOnto(snapshot.data());
  hasSnapshot = true;
}

void UndoLog::undo() noexcept {
  if (hasSnapshot)
    std::copy_n(snapshot.data(), buffer.size(), buffer.data());
  else
    replayOnto(buffer.data());
  end();
}

void UndoLog::end() noexcept {
  buffer = {};
  entries.clear();
  hasSnapshot = false;
}

// Entries are replayed from the last to the first, so that a part that was
// saved twice ends up with its oldest contents.
void UndoLog::replayOnto(std::byte *contents) const {
  for (size_t rest = entries.size(); rest != 0;) {
    Entry entry{};
    std::memcpy(&entry, &entries[rest - sizeof(Entry)], sizeof(Entry));
    rest -= sizeof(Entry) + entry.size;
    std::memcpy(contents + entry.offset, &entries[rest], entry.size);
  }
}

} // namespace statelift::exec
