#include "SavedModel/Checkpoint/Checkpoint.h"

#include "Base/Memory.h"
#include "Formats/Files.h"
#include "Formats/Folder.h"
#include "SavedModel/Checkpoint/Format.h"
#include "SavedModel/Checkpoint/Index.h"
#include "SavedModel/Graph/Encoding.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"

#include <set>

namespace statelift {
namespace {

/// The version of the format that we read.
constexpr int kFormatVersion = 1;

/// Strings are stored as their lengths, a checksum of those, and their bytes.
bool decodeStrings(StringRef stored, const Tensor &tensor, Crc32c &crc) {
  std::vector<uint64_t> lengths;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    lengths.push_back(consumeVarint(stored).value_or(UINT64_MAX));
    crc.addLength(lengths.back());
  }
  crc.add(stored);
  stored = stored.substr(sizeof(uint32_t));
  return consumeStrings(stored, lengths, tensor);
}

/// Reads in chunks, so that each is still in the processor's cache when it is
/// checksummed.
void readNumbers(const InputFile &file, uint64_t offset, const Tensor &tensor,
                 Crc32c &crc) {
  std::span all(tensor.data(), tensor.byteSize());
  preferHugePages(all);
  for (size_t done = 0; done < all.size(); done += InputFile::kChunkBytes) {
    size_t size = std::min(all.size() - done, InputFile::kChunkBytes);
    file.read(offset + done, all.subspan(done, size));
    crc.add(tensor.bytes().substr(done, size));
  }
}

} // namespace

template <typename... Parts>
void Checkpoint::requireIntact(bool condition, const Parts &...problem) const {
  require(condition, ErrorKind::DamagedFile, "the checkpoint ",
          folder / "variables/variables", " is damaged: ", problem...,
          "; copy or save the model again");
}

Checkpoint::Checkpoint(std::filesystem::path model) : folder(std::move(model)) {
  std::filesystem::path index = fileOfModel(folder, kCheckpointIndex);
  if (std::error_code ignored; !std::filesystem::exists(index, ignored))
    return;
  readIndex(readFile(index)->getBuffer());
  require(header.endianness() == 0, ErrorKind::Unsupported,
          "the checkpoint of ", folder,
          " is big-endian; save it on a little-endian machine");
  requireConsumer(header.version(), kFormatVersion,
                  text("the checkpoint of ", folder));

  std::vector<uint64_t> unclaimed;
  for (int shard = 0; shard < header.num_shards(); ++shard) {
    // A data file that cannot be opened leaves the model incomplete.
    withBadInputAs(ErrorKind::DamagedFile, [&] {
      shards.emplace_back(
          fileOfModel(folder, shardName(shard, header.num_shards())));
    });
    shards.back().closeIfScarce();
    unclaimed.push_back(shards.back().size());
  }
  for (const auto &[key, entry] : table) {
    if (!entry.slices().empty())
      continue;
    auto shard = static_cast<size_t>(entry.shard_id());
    requireIntact(shard < shards.size() && entry.offset() >= 0 &&
                      entry.size() >= 0 &&
                      static_cast<uint64_t>(entry.offset()) + entry.size() <=
                          shards[shard].size(),
                  "'", key, "' lies beyond the end of its data file");
    // If entries could overlap, a small file could expand to any amount of
    // data.
    requireIntact(std::cmp_less_equal(entry.size(), unclaimed[shard]),
                  "its tensors overlap");
    unclaimed[shard] -= entry.size();
  }
}

void Checkpoint::readIndex(StringRef index) {
  std::vector<IndexRow> rows;
  try {
    rows = readIndexRows(index);
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::DamagedFile)
      throw;
    requireIntact(false, error.what());
  }
  for (const auto &[key, value] : rows)
    requireIntact(key.empty() ? header.ParseFromString(value)
                              : table[key].ParseFromString(value),
                  "an entry of its index does not parse");
}

Tensor Checkpoint::read(const std::string &key) const {
  auto entry = table.find(key);
  requireIntact(entry != table.end(), "it lacks '", key, "'");
  return entry->second.slices().empty() ? readWhole(key, entry->second)
                                        : readSliced(key, entry->second);
}

Tensor Checkpoint::read(const std::string &key, const SavedPart &part) const {
  // Reading the whole for each of its parts would take quadratic time.
  if (auto entry = table.find(key); entry != table.end()) {
    Shape shape = importStaticShape(entry->second.shape());
    for (const proto::BundleEntry::Slice &slice : entry->second.slices())
      if (partOf(slice, shape) == part)
        return readSlice(key, entry->second, slice, part);
  }
  return part.cutFrom(read(key));
}

void Checkpoint::readStored(const std::string &key,
                            const proto::BundleEntry &entry,
                            function_ref<bool(const InputFile &)> read) const {
  const InputFile &shard = shards[entry.shard_id()];
  try {
    if (read(shard))
      return;
    shard.requireUnchanged();
  } catch (const Error &error) {
    failWithin(error, "cannot read '", key, "' from ", shard.path, ": ");
  }
  requireIntact(false, "'", key, "' fails its checksum");
}

Tensor Checkpoint::readWhole(const std::string &key,
                             const proto::BundleEntry &entry) const {
  DType dtype = importDType(entry.dtype());
  Shape shape = importStaticShape(entry.shape());
  size_t count = numElements(shape);
  size_t size = entry.size();
  requireIntact(dtype == DType::String ? count <= size
                                       : count * sizeOf(dtype) == size,
                "the size of '", key, "' does not fit its shape");

  Tensor tensor(dtype, shape);
  bool isWhole = true;
  readStored(key, entry, [&](const InputFile &shard) {
    Crc32c crc;
    if (dtype == DType::String)
      isWhole = decodeStrings(shard.read(entry.offset(), size), tensor, crc);
    else
      readNumbers(shard, entry.offset(), tensor, crc);
    return crc.masked() == entry.crc32c();
  });
  requireIntact(isWhole, "'", key, "' is cut short");
  requireIntact(dtype != DType::Bool ||
                    tensor.bytes().find_first_not_of(
                        std::string_view("\0\1", 2)) == std::string_view::npos,
                "'", key, "' holds a bool that is neither true nor false");
  return tensor;
}

void Checkpoint::copyWhole(const std::string &key,
                           const proto::BundleEntry &entry,
                           llvm::raw_ostream &os) const {
  readStored(key, entry, [&](const InputFile &shard) {
    Crc32c crc;
    shard.forEachChunk(entry.offset(), entry.size(), [&](StringRef chunk) {
      crc.add(chunk);
      os << chunk;
    });
    // TensorFlow does not checksum a variant's stored bytes, so for a variant
    // only the file's stamp can show a change.
    if (crc.masked() == entry.crc32c() || findTFDType(entry.dtype()))
      return crc.masked() == entry.crc32c();
    shard.requireUnchanged();
    return true;
  });
}

Tensor Checkpoint::readSlice(const std::string &key,
                             const proto::BundleEntry &entry,
                             const proto::BundleEntry::Slice &slice,
                             const SavedPart &place) const {
  auto stored = table.find(sliceKey(key, slice));
  requireIntact(stored != table.end() && stored->second.slices().empty(),
                "a slice of '", key, "' is missing");
  Tensor part = readWhole(key, stored->second);
  requireIntact(part.dtype() == importDType(entry.dtype()) &&
                    part.shape() == place.shape,
                "a slice of '", key, "' does not fit it");
  return part;
}

Tensor Checkpoint::readSliced(const std::string &key,
                              const proto::BundleEntry &entry) const {
  DType dtype = importDType(entry.dtype());
  Shape shape = importStaticShape(entry.shape());
  int64_t uncovered = numElements(shape);
  std::vector<std::pair<SavedPart, Tensor>> parts;
  std::set<std::string> seen;
  for (const proto::BundleEntry::Slice &slice : entry.slices()) {
    std::optional<SavedPart> place = partOf(slice, shape);
    requireIntact(place.has_value(), "a slice of '", key, "' is missing");
    requireIntact(seen.insert(sliceKey(key, slice)).second ||
                      numElements(place->shape) == 0,
                  "the slices of '", key, "' overlap");
    Tensor part = readSlice(key, entry, slice, *place);
    uncovered -= part.size();
    parts.emplace_back(*place, part);
  }
  requireIntact(uncovered == 0, "the slices of '", key, "' do not cover it");

  Tensor whole(dtype, shape);
  std::vector<bool> isCovered(whole.size());
  for (const auto &[place, part] : parts) {
    place.forEachRow(shape, [&](int64_t, int64_t start, int64_t length) {
      std::fill_n(isCovered.begin() + start, length, true);
    });
    place.pasteInto(whole, part);
  }
  requireIntact(!llvm::is_contained(isCovered, false), "the slices of '", key,
                "' overlap");
  return whole;
}

} // namespace statelift
