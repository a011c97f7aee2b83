#pragma once

#include "Formats/InputFile.h"

#include <map>
#include <mutex>
#include <set>

namespace statelift {

/// The files that a model reads after it is loaded, such as its vocabularies.
/// One that was noted at load must then still hold the same bytes. Names are as
/// for `fileOfModel`. Every function but `note` throws Error.
class ModelFiles {
public:
  /// With no folder, there are no files.
  explicit ModelFiles(std::filesystem::path folder = {})
      : folder(std::move(folder)) {}

  /// Notes the file as it is now, if it can be read. The first one, and others
  /// while that takes little time, are known by their contents, so that a copy
  /// may take their place. The rest must not be touched.
  void note(const std::filesystem::path &name);
  /// Relative to the folder.
  std::vector<std::filesystem::path> notedNames() const;

  void requireUnchanged(const std::filesystem::path &name) const;
  /// Whether `other` is known to hold what the file did when it was noted.
  bool isCopyOf(const std::filesystem::path &name,
                const std::filesystem::path &other) const;
  void copy(const std::filesystem::path &name, llvm::raw_ostream &os);
  /// Gives `use` the contents. If it throws, the model has had nothing from the
  /// file, which may then be mended. Threads may read at once.
  void read(const std::filesystem::path &name,
            llvm::function_ref<void(llvm::StringRef)> use);

  const std::filesystem::path folder;

private:
  struct Version {
    FileStamp stamp;
    std::optional<uint64_t> hash;
  };

  std::filesystem::path keyOf(const std::filesystem::path &name) const;
  /// The real path of a file that must be there.
  std::filesystem::path pathOf(const std::filesystem::path &name) const;
  std::optional<Version> versionOf(const std::filesystem::path &name) const;

  mutable std::mutex mutex;
  std::map<std::filesystem::path, Version> noted;
  /// The files whose contents some fork of the model has taken in. They stay
  /// noted, so that every fork sees the same contents.
  std::set<std::filesystem::path> used;
  uint64_t hashedBytes = 0;
};

} // namespace statelift
