#include "SavedModel/Checkpoint/Format.h"

#include "Text/Llvm.h"
#include "llvm/Support/Format.h"

#include <isa-l/crc.h>

namespace statelift {
namespace {

/// Appends a number in an encoding that makes keys sort as their numbers do. It
/// starts with one 1 bit for each of its bytes, and the number follows. All
/// bits are inverted for a negative number.
void appendOrdered(std::string &key, int64_t number) {
  uint64_t magnitude = number < 0 ? ~number : number;
  int size = std::bit_width(magnitude) / 7 + 1;
  uint64_t code = magnitude | llvm::maskTrailingOnes<uint64_t>(size)
                                  << 7 * size;
  while (size-- > 0)
    key += static_cast<char>((number < 0 ? ~code : code) >> 8 * size);
}

} // namespace

std::string shardName(int shard, int count) {
  return text(
      llvm::format("variables/variables.data-%05d-of-%05d", shard, count));
}

void Crc32c::add(StringRef bytes) {
  constexpr size_t kChunk = 1 << 30; // The library takes an int.
  for (; !bytes.empty(); bytes = bytes.substr(kChunk))
    state =
        crc32_iscsi(const_cast<unsigned char *>(bytes.bytes_begin()),
                    static_cast<int>(std::min(bytes.size(), kChunk)), state);
}

void Crc32c::addLength(uint64_t length) {
  add({reinterpret_cast<const char *>(&length),
       length <= UINT32_MAX ? 4U : 8U});
}

std::string sliceKey(const std::string &name,
                     const proto::BundleEntry::Slice &slice) {
  using namespace std::string_literals;
  std::string key = "\0"s + name + "\0\1"s;
  key += slice.extent().empty()
             ? "\0"s
             : "\1"s + static_cast<char>(slice.extent_size());
  for (const auto &extent : slice.extent()) {
    appendOrdered(key, extent.start());
    appendOrdered(key, extent.has_length() ? extent.length() : -1);
  }
  return key;
}

std::optional<SavedPart> partOf(const proto::BundleEntry::Slice &slice,
                                const Shape &whole) {
  if (slice.extent_size() != std::ssize(whole))
    return std::nullopt;
  SavedPart part;
  for (auto [extent, size] : llvm::zip(slice.extent(), whole)) {
    int64_t length = extent.has_length() ? extent.length() : size;
    if (extent.start() < 0 || length < 0 || length > size - extent.start())
      return std::nullopt;
    part.start.push_back(extent.start());
    part.shape.push_back(length);
  }
  return part;
}

} // namespace statelift
