#include "Support/Folder.h"

#include "Support/Fail.h"

namespace fs = std::filesystem;

namespace statelift {

fs::path fileOfModel(const fs::path &folder, const fs::path &name) {
  require(!llvm::is_contained(name.native(), '\0'),
          "the name of a file of the model holds a zero byte");
  std::error_code error;
  fs::path root = fs::canonical(folder, error);
  // A `..` after a missing folder would keep later links from being resolved.
  fs::path file = fs::weakly_canonical((root / name).lexically_normal(), error);
  require(!root.empty() && std::ranges::mismatch(root, file).in1 == root.end(),
          name,
          " is outside the model's folder or a link that leads out of it; copy "
          "a folder of links with `cp -rL`, and save any other file with the "
          "model, as a tf.saved_model.Asset");
  require(fs::is_regular_file(file, error) || !fs::exists(file, error), file,
          " is a folder, a pipe or a device, where the model needs a file; "
          "copy or save the model again");
  return file;
}

} // namespace statelift
