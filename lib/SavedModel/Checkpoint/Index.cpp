// We write the index with LevelDB, but read it ourselves. LevelDB's reader
// trusts the sizes in any block whose checksum matches, and a crafted file can
// have matching checksums.

#include "SavedModel/Checkpoint/Index.h"

#include "SavedModel/Checkpoint/Format.h"
#include "SavedModel/Graph/Encoding.h"
#include "Text/Llvm.h"
#include "llvm/Support/Endian.h"

#include <leveldb/env.h>
#include <leveldb/table_builder.h>
#include <snappy.h>

namespace statelift {
namespace {

using llvm::support::endian::read32le;
using llvm::support::endian::read64le;

constexpr llvm::StringLiteral kCutShort = "its index is cut short";

uint64_t takeVarint(StringRef &rest) {
  if (std::optional<uint64_t> number = consumeVarint(rest))
    return *number;
  fail(ErrorKind::DamagedFile, kCutShort);
}

StringRef takeFront(StringRef &rest, uint64_t size) {
  require(size <= rest.size(), ErrorKind::DamagedFile, kCutShort);
  return std::exchange(rest, rest.drop_front(size)).take_front(size);
}

StringRef takeBack(StringRef &rest, uint64_t size) {
  require(size <= rest.size(), ErrorKind::DamagedFile, kCutShort);
  return std::exchange(rest, rest.drop_back(size)).take_back(size);
}

/// Decodes one block. Keys are prefix-compressed: each stores how many of its
/// leading bytes it shares with the key before it.
void appendRows(StringRef block, std::vector<IndexRow> &rows) {
  // This bounds the memory that a crafted block can ask for. Real writers store
  // every sixteenth key in full, and stay far below it.
  constexpr uint64_t kMaxSharedPerByte = 64;
  uint64_t sharedBudget = kMaxSharedPerByte * block.size();
  // The block ends in a list of offsets, which only a search needs.
  uint64_t offsets = read32le(takeBack(block, sizeof(uint32_t)).data());
  takeBack(block, offsets * sizeof(uint32_t));

  std::string key;
  while (!block.empty()) {
    uint64_t shared = takeVarint(block);
    uint64_t keySize = takeVarint(block);
    uint64_t valueSize = takeVarint(block);
    require(shared <= key.size() && shared <= sharedBudget,
            ErrorKind::DamagedFile, "a key of its index has an absurd size");
    sharedBudget -= shared;
    key.resize(shared);
    key += takeFront(block, keySize);
    StringRef value = takeFront(block, valueSize);
    require(rows.empty() || rows.back().key < key, ErrorKind::DamagedFile,
            "the keys of its index are out of order");
    rows.push_back({key, value.str()});
  }
}

std::string decompress(StringRef stored, char method) {
  if (method == leveldb::kNoCompression)
    return stored.str();
  // The block is validated first, or Snappy would allocate whatever size it
  // claims.
  std::string block;
  require(method == leveldb::kSnappyCompression &&
              snappy::IsValidCompressedBuffer(stored.data(), stored.size()) &&
              snappy::Uncompress(stored.data(), stored.size(), &block),
          ErrorKind::DamagedFile, "a block of its index does not decompress");
  return block;
}

class Blocks {
public:
  explicit Blocks(StringRef bytes) : bytes(bytes), unclaimed(bytes.size()) {}

  /// Reads the block that `handle` refers to. A handle is an offset and a size.
  std::string read(StringRef handle) {
    StringRef rest = bytes;
    takeFront(rest, takeVarint(handle));
    StringRef stored = takeFront(rest, takeVarint(handle));
    StringRef method = takeFront(rest, 1);
    StringRef checksum = takeFront(rest, sizeof(uint32_t));
    // If blocks could overlap, a small file could cause any amount of work.
    require(stored.size() <= unclaimed, ErrorKind::DamagedFile,
            "the blocks of its index overlap");
    unclaimed -= stored.size();

    Crc32c crc;
    crc.add(stored);
    crc.add(method);
    require(crc.masked() == read32le(checksum.data()), ErrorKind::DamagedFile,
            "a block of its index fails its checksum");
    return decompress(stored, method.front());
  }

private:
  StringRef bytes;
  uint64_t unclaimed;
};

/// Lets LevelDB write to a stream, which keeps its own errors.
class IndexSink : public leveldb::WritableFile {
public:
  explicit IndexSink(llvm::raw_ostream &os) : os(os) {}

  leveldb::Status Append(const leveldb::Slice &bytes) override {
    os.write(bytes.data(), bytes.size());
    return {};
  }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }

private:
  llvm::raw_ostream &os;
};

} // namespace

std::vector<IndexRow> readIndexRows(StringRef index) {
  constexpr size_t kFooterSize = 48;
  constexpr uint64_t kMagic = 0xDB4775248B80FB57;
  StringRef footer = takeBack(index, kFooterSize);
  require(read64le(takeBack(footer, sizeof kMagic).data()) == kMagic,
          ErrorKind::DamagedFile, kCutShort, " or is no index");
  // The footer starts with the handle of the search filters, which we skip.
  takeVarint(footer);
  takeVarint(footer);

  Blocks blocks(index);
  std::vector<IndexRow> handles, rows;
  appendRows(blocks.read(footer), handles);
  for (const IndexRow &handle : handles)
    appendRows(blocks.read(handle.value), rows);
  return rows;
}

void writeIndexRows(llvm::raw_ostream &os, ArrayRef<IndexRow> rows) {
  IndexSink sink(os);
  leveldb::Options options;
  options.compression = leveldb::kNoCompression;
  leveldb::TableBuilder builder(options, &sink);
  for (const IndexRow &row : rows)
    builder.Add(row.key, row.value);
  builder.Finish();
}

} // namespace statelift
