#include "SavedModel/Graph/Encoding.h"

#include <google/protobuf/io/coded_stream.h>

namespace statelift {

std::optional<uint64_t> consumeVarint(StringRef &bytes) {
  constexpr size_t kLongestVarint = 10;
  google::protobuf::io::CodedInputStream stream(
      bytes.bytes_begin(),
      static_cast<int>(std::min(bytes.size(), kLongestVarint)));
  uint64_t value = 0;
  if (!stream.ReadVarint64(&value))
    return std::nullopt;
  bytes = bytes.substr(stream.CurrentPosition());
  return value;
}

bool consumeStrings(StringRef &bytes, ArrayRef<uint64_t> lengths,
                    const Tensor &strings) {
  for (auto [string, length] : llvm::zip(strings.strings(), lengths)) {
    if (length > bytes.size())
      return false;
    string = bytes.take_front(length);
    bytes = bytes.drop_front(length);
  }
  return true;
}

} // namespace statelift
