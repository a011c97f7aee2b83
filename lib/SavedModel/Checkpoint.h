#pragma once

#include "SavedModel/saved_model.pb.h"
#include "Support/TensorIO.h"
#include "llvm/Support/MemoryBuffer.h"

#include <filesystem>
#include <map>

namespace statelift {

/// A checkpoint: a table from keys to places in one or more data files, which
/// are mapped into memory. Every function throws Error.
class Checkpoint {
public:
  using Entries = std::map<std::string, proto::BundleEntry, std::less<>>;

  /// An empty checkpoint.
  Checkpoint() = default;
  /// Opens that of a SavedModel's folder. It is empty if there is none.
  explicit Checkpoint(std::filesystem::path model);

  const Entries &entries() const { return table; }
  bool wasWrittenByUs() const { return header.written_by_statelift(); }

  /// A tensor whose checksum has been verified. It may refer to the mapped
  /// file: never write to it.
  Tensor read(const std::string &key) const;

  /// Writes a copy into the folder of another model, in which some tensors have
  /// new values. All else is kept, and so are the shards and the slices.
  void write(const std::filesystem::path &model,
             const NamedTensors &changes) const;

private:
  void readIndex(llvm::StringRef index);
  Tensor readWhole(const std::string &key,
                   const proto::BundleEntry &entry) const;
  Tensor readSliced(const std::string &key,
                    const proto::BundleEntry &entry) const;

  template <typename... Parts>
  void requireIntact(bool condition, const Parts &...problem) const;

  std::filesystem::path folder;
  proto::BundleHeader header;
  Entries table;
  std::vector<std::shared_ptr<llvm::MemoryBuffer>> shards;
};

} // namespace statelift
