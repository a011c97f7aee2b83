#include "Support/Folder.h"

#include "Support/Fail.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

bool isWithin(const fs::path &path, const fs::path &folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// Hugging Face's cache has a repository's files in REPO/blobs, and each
/// revision as a tree of links to them in REPO/snapshots/REVISION. Both paths
/// are real ones, so a `blobs` that is itself a link does not count.
bool isBlobOfSnapshot(const fs::path &file, const fs::path &root) {
  fs::path blobs = file.parent_path();
  return blobs.filename() == "blobs" &&
         isWithin(root.parent_path(), blobs.parent_path() / "snapshots");
}

} // namespace

fs::path fileOfModel(const fs::path &folder, const fs::path &name) {
  require(!llvm::is_contained(name.native(), '\0'),
          "the name of a file of the model holds a zero byte");
  std::error_code error;
  fs::path root = fs::canonical(folder, error);
  // A `..` after a missing folder would keep later links from being resolved.
  fs::path named = (root / name).lexically_normal();
  fs::path file = fs::weakly_canonical(named, error);
  bool isOwn =
      isWithin(file, root) ||
      (isBlobOfSnapshot(file, root) &&
       isWithin(fs::weakly_canonical(named.parent_path(), error), root));
  require(!root.empty() && isOwn, name,
          " is outside the model's folder or a link that leads out of it; copy "
          "a folder of links with `cp -rL`, and save any other file with the "
          "model, as a tf.saved_model.Asset");
  require(fs::is_regular_file(file, error) || !fs::exists(file, error), file,
          " is a folder, a pipe or a device, where the model needs a file; "
          "copy or save the model again");
  return file;
}

} // namespace statelift
