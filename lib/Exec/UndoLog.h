// Undoes the writes that a failed call has made in place.
#pragma once

#include "statelift/Tensor.h"

namespace statelift::exec {

/// Keeps the old contents of the overwritten parts of one buffer. Once those
/// would take half the buffer's size, it takes one snapshot and logs no more.
/// It keeps its memory between calls, so that a steady call allocates none.
class UndoLog {
public:
  /// Starts logging for `target`, which must live until `end` or `undo`.
  void begin(const Tensor &target);
  bool covers(const void *address) const { return buffer.data() == address; }

  /// Saves a range of bytes, or all of them, and must be called before the
  /// write. Throws Error for lack of memory.
  void save(size_t offset, size_t size);
  void saveAll();
  /// Whether further saves would add nothing.
  bool hasAll() const { return hasSnapshot; }

  /// Restores the buffer to what it held at `begin`, and stops logging.
  void undo() noexcept;
  /// Stops logging, and leaves the buffer as it is.
  void end() noexcept;

private:
  /// An entry follows the bytes that it describes, so the log can be read
  /// backwards.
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

} // namespace statelift::exec
