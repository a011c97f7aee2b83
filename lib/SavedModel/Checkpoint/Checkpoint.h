#pragma once

#include "Formats/InputFile.h"
#include "SavedModel/Checkpoint/SavedPart.h"
#include "SavedModel/Graph/saved_model.pb.h"
#include "statelift/TensorIO.h"

#include <deque>
#include <map>

namespace statelift {

/// A checkpoint: an index from keys to byte ranges in one or more data files.
/// The files are kept open unless descriptors are scarce. The index's checksums
/// show whether a tensor has changed since the checkpoint was opened. Every
/// function throws Error, and several threads may read at once.
class Checkpoint {
public:
  using Entries = std::map<std::string, proto::BundleEntry, std::less<>>;

  /// An empty checkpoint.
  Checkpoint() = default;
  /// Opens the checkpoint in a SavedModel's folder. It is empty if the model
  /// has none.
  explicit Checkpoint(std::filesystem::path model);

  bool exists() const { return !shards.empty(); }
  const Entries &entries() const { return table; }
  bool wasWrittenByUs() const { return header.written_by_statelift(); }

  /// Reads a tensor into new memory, and verifies its checksum.
  Tensor read(const std::string &key) const;
  /// Reads one part of a tensor. The part must lie within the tensor.
  Tensor read(const std::string &key, const SavedPart &part) const;

  /// Writes a copy of the checkpoint into another model's folder, with new
  /// values for the tensors in `changes`. The other tensors, the sharding and
  /// the slicing are kept.
  void write(const std::filesystem::path &model,
             const NamedTensors &changes) const;

private:
  void readIndex(llvm::StringRef index);
  Tensor readWhole(const std::string &key,
                   const proto::BundleEntry &entry) const;
  /// Copies the bytes of a tensor that is not of strings. Throws if they have
  /// changed since the checkpoint was opened.
  void copyWhole(const std::string &key, const proto::BundleEntry &entry,
                 llvm::raw_ostream &os) const;
  Tensor readSlice(const std::string &key, const proto::BundleEntry &entry,
                   const proto::BundleEntry::Slice &slice,
                   const SavedPart &place) const;
  Tensor readSliced(const std::string &key,
                    const proto::BundleEntry &entry) const;

  /// Calls `read` on the data file that holds the tensor, and throws unless it
  /// returns true, which means that the checksum matched.
  void readStored(const std::string &key, const proto::BundleEntry &entry,
                  llvm::function_ref<bool(const InputFile &)> read) const;
  template <typename... Parts>
  void requireIntact(bool condition, const Parts &...problem) const;

  std::filesystem::path folder;
  proto::BundleHeader header;
  Entries table;
  std::deque<InputFile> shards;
};

} // namespace statelift
