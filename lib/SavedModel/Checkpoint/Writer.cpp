// Writing a checkpoint as a changed copy of another.

#include "Formats/Files.h"
#include "SavedModel/Checkpoint/Checkpoint.h"
#include "SavedModel/Checkpoint/Format.h"
#include "SavedModel/Checkpoint/Index.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"
#include "llvm/Support/LEB128.h"

namespace statelift {
namespace {

void writeIndex(llvm::raw_ostream &os, proto::BundleHeader header,
                const Checkpoint::Entries &entries) {
  header.set_written_by_statelift(true);
  std::vector<IndexRow> rows{{"", header.SerializeAsString()}};
  for (const auto &[key, entry] : entries)
    rows.push_back({key, entry.SerializeAsString()});
  writeIndexRows(os, rows);
}

/// Writes a tensor, and returns its checksum.
uint32_t writeTensor(llvm::raw_ostream &os, const Tensor &tensor) {
  Crc32c crc;
  auto put = [&](StringRef bytes) {
    os << bytes;
    crc.add(bytes);
  };
  if (tensor.dtype() != DType::String) {
    put(tensor.bytes());
    return crc.masked();
  }
  for (const std::string &string : tensor.strings()) {
    llvm::encodeULEB128(string.size(), os);
    crc.addLength(string.size());
  }
  uint32_t ofLengths = crc.masked();
  put({reinterpret_cast<const char *>(&ofLengths), sizeof ofLengths});
  for (const std::string &string : tensor.strings())
    put(string);
  return crc.masked();
}

/// Adds `value` to `stored`, cut into the slices that the checkpoint has for
/// `key`. If its shape has changed, it is stored whole, and `entries` is
/// updated to match.
void storeSliced(const std::string &key, const Tensor &value,
                 Checkpoint::Entries &entries, NamedTensors &stored) {
  proto::BundleEntry &entry = entries.at(key);
  require(importDType(entry.dtype()) == value.dtype(), ErrorKind::DamagedFile,
          "the checkpoint holds '", key, "' as ", importDType(entry.dtype()),
          ", but the model uses it as ", value.dtype());
  if (importShape(entry.shape()) != value.shape()) {
    for (const proto::BundleEntry::Slice &each : entry.slices())
      entries.erase(sliceKey(key, each));
    entry.clear_slices();
    entry.set_shard_id(0);
    entry.mutable_shape()->Clear();
    for (int64_t size : value.shape())
      entry.mutable_shape()->add_dim()->set_size(size);
  }
  if (entry.slices().empty())
    stored[key] = value;
  for (const proto::BundleEntry::Slice &each : entry.slices()) {
    std::optional<SavedPart> place = partOf(each, value.shape());
    if (!place)
      fail(ErrorKind::DamagedFile, "the checkpoint is damaged: a slice of '",
           key, "' does not fit it");
    stored[sliceKey(key, each)] = place->cutFrom(value);
  }
}

} // namespace

void Checkpoint::write(const std::filesystem::path &model,
                       const NamedTensors &changes) const {
  if (!exists())
    return;
  Entries entries = table;
  NamedTensors stored;
  for (const auto &[key, value] : changes)
    storeSliced(key, value, entries, stored);

  std::vector<std::vector<Entries::value_type *>> byShard(shards.size());
  for (Entries::value_type &row : entries)
    if (row.second.slices().empty())
      byShard.at(row.second.shard_id()).push_back(&row);
  for (int shard = 0; shard < header.num_shards(); ++shard)
    writeFile(model / shardName(shard, header.num_shards()),
              [&](llvm::raw_ostream &os) {
                for (Entries::value_type *row : byShard[shard]) {
                  auto &[key, entry] = *row;
                  auto offset = static_cast<int64_t>(os.tell());
                  if (auto changed = stored.find(key); changed != stored.end())
                    entry.set_crc32c(writeTensor(os, changed->second));
                  else if (findTFDType(entry.dtype()) == DType::String)
                    writeTensor(os, readWhole(key, entry));
                  else
                    copyWhole(key, entry, os);
                  entry.set_offset(offset);
                  entry.set_size(static_cast<int64_t>(os.tell()) - offset);
                }
              });
  writeFile(model / kCheckpointIndex,
            [&](llvm::raw_ostream &os) { writeIndex(os, header, entries); });
}

} // namespace statelift
