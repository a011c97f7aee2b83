#pragma once

#include "Formats/InputFile.h"
#include "SavedModel/Checkpoint/SavedPart.h"
#include "SavedModel/Graph/saved_model.pb.h"
#include "statelift/TensorIO.h"

#include <deque>
#include <map>

namespace statelift {

/// A checkpoint: a table from keys to places in one or more data files, which
/// stay open if they can. The table's checksums tell whether a tensor is still
/// the one that was there at first. Every function throws Error.
class Checkpoint {
public:
  using Entries = std::map<std::string, proto::BundleEntry, std::less<>>;

  /// An empty checkpoint.
  Checkpoint() = default;
  /// Opens that of a SavedModel's folder. It is empty if there is none.
  explicit Checkpoint(std::filesystem::path model);

  bool exists() const { return !shards.empty(); }
  const Entries &entries() const { return table; }
  bool wasWrittenByUs() const { return header.written_by_statelift(); }

  /// A tensor with memory of its own, whose checksum has been verified.
  Tensor read(const std::string &key) const;
  /// The same for a part that lies within it.
  Tensor read(const std::string &key, const SavedPart &part) const;

  /// Writes a copy into the folder of another model, in which some tensors have
  /// new values. All else is kept, and so are the shards and the slices.
  void write(const std::filesystem::path &model,
             const NamedTensors &changes) const;

private:
  void readIndex(llvm::StringRef index);
  Tensor readWhole(const std::string &key,
                   const proto::BundleEntry &entry) const;
  /// Copies a tensor that is not of strings, if it is still what was loaded.
  void copyWhole(const std::string &key, const proto::BundleEntry &entry,
                 llvm::raw_ostream &os) const;
  Tensor readSlice(const std::string &key, const proto::BundleEntry &entry,
                   const proto::BundleEntry::Slice &slice,
                   const SavedPart &place) const;
  Tensor readSliced(const std::string &key,
                    const proto::BundleEntry &entry) const;

  /// Runs `read` on the tensor's file. It says whether the checksum fits.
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
