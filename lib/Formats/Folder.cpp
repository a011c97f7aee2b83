#include "Formats/Folder.h"

#include "Text/Llvm.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

bool isWithin(const fs::path &path, const fs::path &folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// Whether `folder` is the one in which all of a cache's repositories keep
/// their large files. Hugging Face identifies it with a marker file.
bool isSharedBlobs(const fs::path &folder, const fs::path &cache) {
  std::error_code ignored;
  return folder == cache / "blobs" &&
         fs::exists(folder / ".huggingface-shared-blobs", ignored);
}

/// Hugging Face's cache has each revision of a repository as a tree of links in
/// CACHE/REPO/snapshots/REVISION. They lead into CACHE/REPO/blobs, and from
/// there on into CACHE/blobs/XX. Both arguments are real paths, so a `blobs`
/// that is itself a link does not count.
bool isBlobOfSnapshot(const fs::path &file, const fs::path &root) {
  fs::path folder = file.parent_path();
  for (fs::path above = root.parent_path(); above.has_relative_path();
       above = above.parent_path())
    if (fs::path repository = above.parent_path();
        above.filename() == "snapshots" &&
        (folder == repository / "blobs" ||
         isSharedBlobs(folder.parent_path(), repository.parent_path())))
      return true;
  return false;
}

} // namespace

fs::path fileOfModel(const fs::path &folder, const fs::path &name) {
  require(!llvm::is_contained(name.native(), '\0'), ErrorKind::DamagedFile,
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
  require(!root.empty() && isOwn, ErrorKind::Unsupported, name,
          " is outside the model's folder or a link that leads out of it; copy "
          "a folder of links with `cp -rL`, and save any other file with the "
          "model, as a tf.saved_model.Asset");
  require(fs::is_regular_file(file, error) || !fs::exists(file, error),
          ErrorKind::DamagedFile, file,
          " is a folder, a pipe or a device, where the model needs a file; "
          "copy or save the model again");
  return file;
}

} // namespace statelift
