#include "SavedModel/Copying.h"

#include "Base/Memory.h"
#include "Formats/Files.h"
#include "Formats/Folder.h"
#include "SavedModel/Checkpoint/Format.h"
#include "Text/Llvm.h"
#include "llvm/Support/Regex.h"

#include <farmhash.h>
#include <random>

namespace fs = std::filesystem;

namespace statelift {
namespace {

constexpr const char *kVariables = "variables";
constexpr const char *kFingerprint = "fingerprint.pb";
/// The entries that are copied unchanged. With the two above, they are all that
/// a SavedModel's folder may hold.
constexpr std::array<StringRef, 6> kUnchanged{
    "saved_model.pb", "saved_model.pbtxt", "keras_metadata.pb",
    "assets",         "assets.extra",      "debug"};

void requireOnlySavedModel(const fs::path &folder) {
  if (!fs::is_directory(folder))
    return;
  auto requireOurs = [&](bool isOurs, const fs::path &entry) {
    require(isOurs, folder, " holds ", entry.lexically_relative(folder),
            ", which is no part of a SavedModel; name a new or empty folder");
  };
  // Unrelated folders often have an `assets` too, so a graph file must be
  // there.
  bool isModel = fs::is_regular_file(folder / "saved_model.pb") ||
                 fs::is_regular_file(folder / "saved_model.pbtxt");
  for (const fs::path &entry : fs::directory_iterator(folder)) {
    std::string name = entry.filename();
    requireOurs(isModel && (name == kVariables || name == kFingerprint ||
                            llvm::is_contained(kUnchanged, name)),
                entry);
  }
  if (!fs::exists(folder / kVariables))
    return;
  llvm::Regex ofCheckpoint(R"(^variables\.(index|data-[0-9]+-of-[0-9]+)$)");
  for (const fs::path &entry : fs::directory_iterator(folder / kVariables))
    requireOurs(ofCheckpoint.match(entry.filename().native()), entry);
}

/// Refuses to replace a model that another program wrote, since it may be the
/// only copy.
void requireNoOtherModel(const SavedModel &model, const fs::path &folder) {
  if (!fs::is_directory(folder) || fs::is_empty(folder))
    return;
  require(
      model.files->isCopyOf(model.graphFile, folder / model.graphFile) ||
          Checkpoint(fs::canonical(folder)).wasWrittenByUs(),
      folder,
      " holds another SavedModel, which statelift did not write; delete it, "
      "or name a new or empty folder");
}

/// The entries that are copied unchanged, by their paths within the model. The
/// value says whether the entry is a folder.
using Listing = std::map<fs::path, bool>;

Listing listUnchanged(const fs::path &folder) {
  Listing listing;
  auto add = [&](const fs::path &path) {
    return listing[path.lexically_relative(folder)] =
               fs::is_directory(fs::symlink_status(path));
  };
  for (StringRef name : kUnchanged)
    if (fs::path top = folder / name.str(); fs::exists(top) && add(top))
      for (const fs::path &path : fs::recursive_directory_iterator(top))
        add(path);
  return listing;
}

/// Writes the copy's fingerprint. It keeps the hashes of the graphs, which are
/// unchanged, and gets a new checkpoint hash and a new UUID.
void writeFingerprint(const fs::path &original, const fs::path &folder) {
  proto::Fingerprint fingerprint;
  if (!fs::exists(original) ||
      !fingerprint.ParseFromString(readFile(original)->getBuffer().str()))
    return;
  if (fs::exists(folder / kCheckpointIndex)) {
    auto index = readFile(folder / kCheckpointIndex);
    fingerprint.set_checkpoint_hash(
        util::Fingerprint64(index->getBufferStart(), index->getBufferSize()));
  }
  if (std::random_device entropy; fingerprint.has_uuid())
    fingerprint.set_uuid(
        text(std::uniform_int_distribution<uint64_t>()(entropy)));
  writeFile(folder / kFingerprint, [&](llvm::raw_ostream &os) {
    os << fingerprint.SerializeAsString();
  });
}

/// Throws if the copy cannot be made, and otherwise lists the entries to copy.
Listing prepare(const SavedModel &model, const fs::path &folder) {
  checkReplaceable(folder);
  return throwingOnlyErrors([&] {
    requireOnlySavedModel(folder);
    requireNoOtherModel(model, folder);
    // The graphs and the assets must be those that the variables belong to.
    for (const fs::path &name : model.files->recordedNames())
      if (llvm::is_contained(kUnchanged, name.begin()->native()))
        model.files->requireUnchanged(name);
    Listing listing = listUnchanged(model.folder);
    fileOfModel(model.folder, kFingerprint);
    for (const auto &[name, isFolder] : listing)
      if (!isFolder)
        fileOfModel(model.folder, name);
    return listing;
  });
}

} // namespace

void checkCopy(const SavedModel &model, const fs::path &folder) {
  prepare(model, folder);
}

void writeCopy(const SavedModel &model, const fs::path &folder,
               const NamedTensors &changes) {
  Listing listing = prepare(model, folder);
  replaceFolder(folder, [&](const fs::path &temporary) {
    for (const auto &[name, isFolder] : listing)
      if (isFolder)
        fs::create_directory(temporary / name);
      else
        writeFile(temporary / name,
                  [&](llvm::raw_ostream &os) { model.files->copy(name, os); });
    fs::create_directory(temporary / kVariables);
    model.checkpoint.write(temporary, changes);
    writeFingerprint(fileOfModel(model.folder, kFingerprint), temporary);
  });
}

} // namespace statelift
