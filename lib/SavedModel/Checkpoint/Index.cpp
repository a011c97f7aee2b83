// LevelDB writes the index, but does not read it: its reader believes the sizes
// in any block whose checksum fits, and a checksum can be made to fit.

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

/// Each key borrows its start from the key before it.
void appendRows(StringRef block, std::vector<IndexRow> &rows) {
  // Writers store every sixteenth key in full, so theirs borrow far less.
  constexpr uint64_t kMaxBorrowedPerByte = 64;
  uint64_t borrowable = kMaxBorrowedPerByte * block.size();
  // The block ends in a list of offsets, which only a search needs.
  uint64_t offsets = read32le(takeBack(block, sizeof(uint32_t)).data());
  takeBack(block, offsets * sizeof(uint32_t));

  std::string key;
  while (!block.empty()) {
    uint64_t borrowed = takeVarint(block);
    uint64_t keySize = takeVarint(block);
    uint64_t valueSize = takeVarint(block);
    require(borrowed <= key.size() && borrowed <= borrowable,
            ErrorKind::DamagedFile, "a key of its index has an absurd size");
    borrowable -= borrowed;
    key.resize(borrowed);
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
  // Checked first, or Snappy would allocate whatever size the block claims.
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

  /// `place` starts with the block's offset and size.
  std::string read(StringRef place) {
    StringRef rest = bytes;
    takeFront(rest, takeVarint(place));
    StringRef stored = takeFront(rest, takeVarint(place));
    StringRef method = takeFront(rest, 1);
    StringRef checksum = takeFront(rest, sizeof(uint32_t));
    // Else a small file could stand for any amount of work.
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
  // The place of the search filters comes first.
  takeVarint(footer);
  takeVarint(footer);

  Blocks blocks(index);
  std::vector<IndexRow> places, rows;
  appendRows(blocks.read(footer), places);
  for (const IndexRow &place : places)
    appendRows(blocks.read(place.value), rows);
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
