#pragma once

#include "SavedModel/saved_model.pb.h"
#include "Support/Tensor.h"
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
  /// Opens `prefix`.index and the data files beside it.
  explicit Checkpoint(std::filesystem::path prefix);

  const Entries &entries() const { return table; }

  /// A tensor whose checksum has been verified. It may refer to the mapped
  /// file: never write to it.
  Tensor read(const std::string &key) const;

private:
  void readIndex();
  void openShards(int count);
  Tensor readWhole(const std::string &key,
                   const proto::BundleEntry &entry) const;
  Tensor readSliced(const std::string &key,
                    const proto::BundleEntry &entry) const;

  template <typename... Parts>
  void requireIntact(bool condition, const Parts &...problem) const;

  std::filesystem::path prefix;
  Entries table;
  std::vector<std::shared_ptr<llvm::MemoryBuffer>> shards;
};

} // namespace statelift
