#pragma once

#include "Formats/InputFile.h"

#include <map>
#include <mutex>
#include <set>

namespace statelift {

/// The files that a model reads after it is loaded, such as its vocabularies. A
/// file that was recorded at load must still hold the same bytes when it is
/// read. Names are as for `fileOfModel`. Every function throws Error. `record`
/// is for the thread that loads the model, and the other functions are
/// thread-safe.
class ModelFiles {
public:
  /// With no folder, as for a .mlir model, every file is refused.
  explicit ModelFiles(std::filesystem::path folder = {})
      : folder(std::move(folder)) {}

  /// Records the file's current version, and does nothing if it cannot be read.
  /// The first file is hashed, and so are later ones up to a budget that keeps
  /// loading fast. A hashed file may be replaced by an identical copy. Any
  /// other is identified by its stamp, and must not be touched.
  void record(const std::filesystem::path &name);
  /// Returns the recorded files' names, relative to the folder.
  std::vector<std::filesystem::path> recordedNames() const;

  void requireUnchanged(const std::filesystem::path &name) const;
  /// Whether `other` is known to have the contents that `name` had when it was
  /// recorded.
  bool isCopyOf(const std::filesystem::path &name,
                const std::filesystem::path &other) const;
  void copy(const std::filesystem::path &name, llvm::raw_ostream &os);
  /// Calls `use` with the file's contents. If `use` throws and the file has
  /// never been used, the record is dropped, so that the user can repair the
  /// file and try again.
  void read(const std::filesystem::path &name,
            llvm::function_ref<void(llvm::StringRef)> use);

  const std::filesystem::path folder;

private:
  struct Version {
    FileStamp stamp;
    std::optional<uint64_t> hash;
  };

  std::filesystem::path keyOf(const std::filesystem::path &name) const;
  /// Returns the canonical path of a file, and throws if it does not exist.
  std::filesystem::path pathOf(const std::filesystem::path &name) const;
  std::optional<Version> versionOf(const std::filesystem::path &name) const;

  mutable std::mutex mutex;
  std::map<std::filesystem::path, Version> recorded;
  /// The files that some fork of the model has used. Their records are never
  /// dropped, so that every fork sees the same contents.
  std::set<std::filesystem::path> used;
  uint64_t hashedBytes = 0;
};

} // namespace statelift
