// Taking back what a failed call has written in place.
#pragma once

#include "statelift/Tensor.h"

namespace statelift {

/// The old contents of the parts of one buffer that have been overwritten. Once
/// those would take half its size, it keeps one snapshot and nothing more. It
/// holds on to its memory, so that a steady call allocates none.
class UndoLog {
public:
  /// Starts to keep what `target` now holds, which must outlast `end` or
  /// `undo`.
  void begin(const Tensor &target);
  bool covers(const void *address) const { return buffer.data() == address; }

  /// These must come before the write. They throw Error for lack of memory.
  void save(size_t offset, size_t size);
  void saveAll();
  /// Whether further saves would add nothing.
  bool hasAll() const { return hasSnapshot; }

  /// Each stops the keeping. `undo` puts the buffer back as it was at `begin`.
  void undo() noexcept;
  void end() noexcept;

private:
  /// It follows the bytes that it describes, so that the log reads backwards.
  struct Entry {
    size_t offset;
    size_t size;
  };

  void replayOnto(std::byte *contents) const;

  std::span<std::byte> buffer;
  std::vector<std::byte> entries;
  Tensor snapshot;
  bool hasSnapshot = false;
};

} // namespace statelift
