#include "State/ByteRows.h"

namespace statelift {

void ByteRows::grow(int64_t count) {
  // The vectors double their own memory. A smaller step here leaves most of
  // that untouched, and out of copies.
  count = std::max(count, room + room / 8);
  if (areStrings)
    strings.resize(count);
  else
    numbers.resize(count * rowBytes);
  room = count;
}

// In a row of several strings, each comes after its length.

const std::string &TensorRows::joinStrings(int64_t row) {
  joined.clear();
  for (const std::string &part : tensor.strings().subspan(row * width, width)) {
    size_t length = part.size();
    joined.append(reinterpret_cast<const char *>(&length), sizeof length);
    joined += part;
  }
  return joined;
}

void TensorRows::splitStrings(int64_t row, StringRef bytes) const {
  for (std::string &part : tensor.strings().subspan(row * width, width)) {
    size_t length = bytes.size();
    if (width != 1) {
      std::memcpy(&length, bytes.data(), sizeof length);
      bytes = bytes.drop_front(sizeof length);
    }
    part = bytes.take_front(length);
    bytes = bytes.drop_front(length);
  }
}

} // namespace statelift
