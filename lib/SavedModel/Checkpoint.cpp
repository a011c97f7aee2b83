#include "SavedModel/Checkpoint.h"

#include "SavedModel/Protos.h"
#include "Support/Fail.h"
#include "Support/Files.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/LEB128.h"

#include <bit>
#include <isa-l/crc.h>
#include <leveldb/env.h>
#include <leveldb/iterator.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

namespace statelift {
namespace {

class Crc32c {
public:
  void add(StringRef bytes) {
    constexpr size_t kChunk = 1 << 30; // The library takes an int.
    for (; !bytes.empty(); bytes = bytes.substr(kChunk))
      state =
          crc32_iscsi(const_cast<unsigned char *>(bytes.bytes_begin()),
                      static_cast<int>(std::min(bytes.size(), kChunk)), state);
  }
  /// The form in which LevelDB and checkpoints store a checksum.
  uint32_t masked() const { return std::rotr(~state, 15) + 0xa282ead8; }

private:
  uint32_t state = ~0U;
};

/// Lets LevelDB read the index from memory, and never past its end.
class IndexFile : public leveldb::RandomAccessFile {
public:
  explicit IndexFile(StringRef bytes) : bytes(bytes) {}

  leveldb::Status Read(uint64_t offset, size_t size, leveldb::Slice *result,
                       char *) const override {
    if (offset > bytes.size() || size > bytes.size() - offset)
      return leveldb::Status::Corruption("a block lies outside the file");
    *result = {bytes.data() + offset, size};
    return leveldb::Status::OK();
  }

private:
  StringRef bytes;
};

/// Takes a varint off the front of `bytes`, if one is there.
std::optional<uint64_t> consumeVarint(StringRef &bytes) {
  unsigned size = 0;
  const char *error = nullptr;
  uint64_t value = llvm::decodeULEB128(bytes.bytes_begin(), &size,
                                       bytes.bytes_end(), &error);
  bytes = bytes.substr(size);
  return error ? std::nullopt : std::optional(value);
}

/// LevelDB allocates the sizes in the footer before it checks them.
bool hasPlausibleFooter(StringRef index) {
  constexpr size_t kFooterSize = 48;
  StringRef footer = index.take_back(kFooterSize);
  for (int field = 0; field < 4; ++field)
    if (consumeVarint(footer).value_or(UINT64_MAX) > index.size())
      return false;
  return true;
}

/// Strings are stored as their lengths, a checksum of those, and their bytes.
bool decodeStrings(StringRef stored, Tensor &tensor, Crc32c &crc) {
  std::vector<uint64_t> lengths;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    lengths.push_back(consumeVarint(stored).value_or(UINT64_MAX));
    // The checksum covers each length as an integer, not as a varint.
    crc.add({reinterpret_cast<const char *>(&lengths.back()),
             lengths.back() <= UINT32_MAX ? 4U : 8U});
  }
  crc.add(stored);
  stored = stored.substr(sizeof(uint32_t));
  for (auto [string, length] : llvm::zip(tensor.strings(), lengths)) {
    if (length > stored.size())
      return false;
    string = stored.take_front(length);
    stored = stored.drop_front(length);
  }
  return true;
}

/// Appends a number so that keys sort as their numbers do: as many leading one
/// bits as bytes, then the number, all inverted if it is negative.
void appendOrdered(std::string &key, int64_t number) {
  uint64_t magnitude = number < 0 ? ~number : number;
  int size = std::bit_width(magnitude) / 7 + 1;
  uint64_t code = magnitude | llvm::maskTrailingOnes<uint64_t>(size)
                                  << 7 * size;
  while (size-- > 0)
    key += static_cast<char>((number < 0 ? ~code : code) >> 8 * size);
}

/// The key under which one slice of a partitioned tensor is stored.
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

void copyInto(Tensor &whole, const Tensor &part, ArrayRef<int64_t> starts) {
  Shape strides = rowMajorStrides(whole.shape());
  int64_t row = part.shape().empty() ? 1 : part.shape().back();
  size_t size = sizeOf(part.dtype());
  for (int64_t from = 0; from < part.size(); from += row) {
    int64_t to = 0;
    int64_t rest = from;
    for (size_t d = starts.size(); d-- > 0; rest /= part.shape()[d])
      to += (starts[d] + rest % part.shape()[d]) * strides[d];
    if (part.dtype() == DType::String)
      std::copy_n(&part.strings()[from], row, &whole.strings()[to]);
    else
      std::copy_n(part.data() + from * size, row * size,
                  whole.data() + to * size);
  }
}

} // namespace

template <typename... Parts>
void Checkpoint::requireIntact(bool condition, const Parts &...problem) const {
  require(condition, "the checkpoint ", prefix, " is damaged: ", problem...,
          "; copy or save the model again");
}

Checkpoint::Checkpoint(std::filesystem::path prefix)
    : prefix(std::move(prefix)) {
  readIndex();
  for (const auto &[key, entry] : table) {
    if (!entry.slices().empty())
      continue;
    auto shard = static_cast<size_t>(entry.shard_id());
    requireIntact(shard < shards.size() && entry.offset() >= 0 &&
                      entry.size() >= 0 &&
                      static_cast<uint64_t>(entry.offset()) + entry.size() <=
                          shards[shard]->getBufferSize(),
                  "'", key, "' lies beyond the end of its data file");
  }
}

void Checkpoint::readIndex() {
  auto index = readFile(prefix.native() + ".index");
  requireIntact(hasPlausibleFooter(index->getBuffer()),
                "its index is cut short");
  IndexFile file(index->getBuffer());
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table *opened = nullptr;
  leveldb::Status status =
      leveldb::Table::Open(options, &file, index->getBufferSize(), &opened);
  requireIntact(status.ok(), status.ToString());
  std::unique_ptr<leveldb::Table> rows(opened);

  leveldb::ReadOptions reading;
  reading.verify_checksums = true;
  std::unique_ptr<leveldb::Iterator> row(rows->NewIterator(reading));
  proto::BundleHeader header;
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    std::string value = row->value().ToString();
    requireIntact(row->key().empty()
                      ? header.ParseFromString(value)
                      : table[row->key().ToString()].ParseFromString(value),
                  "an entry of its index does not parse");
  }
  requireIntact(row->status().ok(), row->status().ToString());
  require(header.endianness() == 0, "the checkpoint ", prefix,
          " is big-endian; save it on a little-endian machine");
  openShards(header.num_shards());
}

void Checkpoint::openShards(int count) {
  for (int shard = 0; shard < count; ++shard)
    shards.push_back(readFile(text(
        prefix.native(), llvm::format(".data-%05d-of-%05d", shard, count))));
}

Tensor Checkpoint::read(const std::string &key) const {
  auto entry = table.find(key);
  requireIntact(entry != table.end(), "it lacks '", key, "'");
  return entry->second.slices().empty() ? readWhole(key, entry->second)
                                        : readSliced(key, entry->second);
}

Tensor Checkpoint::readWhole(const std::string &key,
                             const proto::BundleEntry &entry) const {
  DType dtype = importDType(entry.dtype());
  Shape shape = importShape(entry.shape()).value_or(Shape{});
  const auto &shard = shards[entry.shard_id()];
  StringRef stored = shard->getBuffer().substr(entry.offset(), entry.size());
  size_t count = numElements(shape);
  requireIntact(dtype == DType::String ? count <= stored.size()
                                       : count * sizeOf(dtype) == stored.size(),
                "the size of '", key, "' does not fit its shape");

  Crc32c crc;
  Tensor tensor;
  if (dtype == DType::String) {
    tensor = Tensor(dtype, shape);
    requireIntact(decodeStrings(stored, tensor, crc), "'", key,
                  "' is cut short");
  } else {
    tensor = Tensor(dtype, shape, stored.data(), shard);
    crc.add(stored);
  }
  requireIntact(crc.masked() == entry.crc32c(), "'", key,
                "' fails its checksum");
  return tensor;
}

Tensor Checkpoint::readSliced(const std::string &key,
                              const proto::BundleEntry &entry) const {
  Tensor whole(importDType(entry.dtype()),
               importShape(entry.shape()).value_or(Shape{}));
  int64_t covered = 0;
  for (const proto::BundleEntry::Slice &slice : entry.slices()) {
    Shape starts;
    Shape lengths;
    bool fits = slice.extent_size() == std::ssize(whole.shape());
    for (auto [extent, size] : llvm::zip(slice.extent(), whole.shape())) {
      starts.push_back(extent.start());
      lengths.push_back(extent.has_length() ? extent.length() : size);
      fits = fits && starts.back() >= 0 && lengths.back() >= 0 &&
             lengths.back() <= size - starts.back();
    }
    auto stored = fits ? table.find(sliceKey(key, slice)) : table.end();
    requireIntact(stored != table.end() && stored->second.slices().empty(),
                  "a slice of '", key, "' is missing");
    Tensor part = readWhole(key, stored->second);
    requireIntact(part.dtype() == whole.dtype() && part.shape() == lengths,
                  "a slice of '", key, "' does not fit it");
    copyInto(whole, part, starts);
    covered += part.size();
  }
  requireIntact(covered == whole.size(), "the slices of '", key,
                "' do not cover it");
  return whole;
}

} // namespace statelift
