// The primitives of MLIR's bytecode. Every function throws Error at the end of
// the bytes.
#pragma once

#include "Text/Llvm.h"

namespace statelift::vhlo {

template <typename... Parts>
void requireSound(bool condition, const Parts &...otherwise) {
  require(condition, ErrorKind::DamagedFile,
          "its StableHLO module is damaged: ", otherwise...,
          "; export the model again");
}

class Cursor {
public:
  Cursor() = default;
  explicit Cursor(StringRef bytes) : rest(bytes) {}

  bool atEnd() const { return rest.empty(); }
  StringRef remaining() const { return rest; }

  StringRef take(uint64_t size) {
    requireSound(size <= rest.size(), "a part of it ends early");
    StringRef taken = rest.take_front(size);
    rest = rest.drop_front(size);
    return taken;
  }

  uint8_t byte() { return take(1).front(); }

  /// The trailing zeros of its first byte count the bytes that follow.
  uint64_t number() {
    uint8_t first = byte();
    int more = std::countr_zero(first);
    uint64_t high = 0;
    for (uint8_t next : llvm::reverse(take(more).bytes()))
      high = high << 8 | next;
    return more == 8 ? high : high << (7 - more) | first >> (more + 1);
  }

  int64_t signedNumber() {
    uint64_t zigzag = number();
    return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
  }

  /// Returns a number, and the flag that is stored in its lowest bit.
  std::pair<uint64_t, bool> flaggedNumber() {
    uint64_t both = number();
    return {both >> 1, (both & 1) != 0};
  }

  /// Returns the length of a list that follows, whose items each take a byte or
  /// more. So it is safe to allocate that many.
  size_t count() {
    uint64_t length = number();
    requireSound(length <= rest.size(), "a list is longer than its bytes");
    return length;
  }

private:
  StringRef rest;
};

template <typename Table>
auto &entryOf(Table &table, uint64_t index) {
  requireSound(index < table.size(), "an index is beyond its table");
  return table[index];
}

} // namespace statelift::vhlo
