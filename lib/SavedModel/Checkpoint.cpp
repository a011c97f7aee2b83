#include "SavedModel/Checkpoint.h"

#include "SavedModel/CheckpointFormat.h"
#include "SavedModel/CheckpointIndex.h"
#include "SavedModel/Protos.h"
#include "Support/Fail.h"
#include "Support/Files.h"
#include "Support/Folder.h"

#include <set>

namespace statelift {
namespace {

/// Strings are stored as their lengths, a checksum of those, and their bytes.
bool decodeStrings(StringRef stored, Tensor &tensor, Crc32c &crc) {
  std::vector<uint64_t> lengths;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    lengths.push_back(consumeVarint(stored).value_or(UINT64_MAX));
    crc.addLength(lengths.back());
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

} // namespace

template <typename... Parts>
void Checkpoint::requireIntact(bool condition, const Parts &...problem) const {
  require(condition, "the checkpoint ", folder / "variables/variables",
          " is damaged: ", problem..., "; copy or save the model again");
}

Checkpoint::Checkpoint(std::filesystem::path model) : folder(std::move(model)) {
  std::filesystem::path index = fileOfModel(folder, kCheckpointIndex);
  if (std::error_code ignored; !exists(index, ignored))
    return;
  readIndex(readFile(index)->getBuffer());
  require(header.endianness() == 0, "the checkpoint of ", folder,
          " is big-endian; save it on a little-endian machine");

  std::vector<uint64_t> unclaimed;
  for (int shard = 0; shard < header.num_shards(); ++shard) {
    shards.push_back(
        readFile(fileOfModel(folder, shardName(shard, header.num_shards()))));
    unclaimed.push_back(shards.back()->getBufferSize());
  }
  for (const auto &[key, entry] : table) {
    if (!entry.slices().empty())
      continue;
    auto shard = static_cast<size_t>(entry.shard_id());
    requireIntact(shard < shards.size() && entry.offset() >= 0 &&
                      entry.size() >= 0 &&
                      static_cast<uint64_t>(entry.offset()) + entry.size() <=
                          shards[shard]->getBufferSize(),
                  "'", key, "' lies beyond the end of its data file");
    // Else a small file could stand for any amount of data.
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
  requireIntact(dtype != DType::Bool || stored.find_first_not_of(StringRef(
                                            "\0\1", 2)) == StringRef::npos,
                "'", key, "' holds a bool that is neither true nor false");
  return tensor;
}

Tensor Checkpoint::readSliced(const std::string &key,
                              const proto::BundleEntry &entry) const {
  DType dtype = importDType(entry.dtype());
  Shape shape = importShape(entry.shape()).value_or(Shape{});
  int64_t uncovered = numElements(shape);
  std::vector<std::pair<SavedPart, Tensor>> parts;
  std::set<const proto::BundleEntry *> seen;
  for (const proto::BundleEntry::Slice &slice : entry.slices()) {
    std::optional<SavedPart> place = partOf(slice, shape);
    auto stored = place ? table.find(sliceKey(key, slice)) : table.end();
    requireIntact(stored != table.end() && stored->second.slices().empty(),
                  "a slice of '", key, "' is missing");
    requireIntact(seen.insert(&stored->second).second ||
                      numElements(place->shape) == 0,
                  "the slices of '", key, "' overlap");
    Tensor part = readWhole(key, stored->second);
    requireIntact(part.dtype() == dtype && part.shape() == place->shape,
                  "a slice of '", key, "' does not fit it");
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
