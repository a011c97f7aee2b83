#include "SavedModel/ModelPath.h"

#include "SavedModel/OtherFormats.h"
#include "Text/Choices.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringExtras.h"

namespace fs = std::filesystem;

namespace statelift {
namespace {

constexpr std::array kGraphFiles{"saved_model.pb", "saved_model.pbtxt"};

std::optional<fs::path> graphFileIn(const fs::path &folder) {
  std::error_code ignored;
  for (const char *name : kGraphFiles)
    if (fs::is_regular_file(folder / name, ignored))
      return folder / name;
  return std::nullopt;
}

/// Returns the folder's entries, sorted. After an error, it returns those read
/// so far.
std::vector<std::string> namesIn(const fs::path &folder,
                                 std::error_code &error) {
  std::vector<std::string> names;
  for (fs::directory_iterator entry("." / folder, error), end;
       !error && entry != end; entry.increment(error))
    names.push_back(entry->path().filename());
  llvm::sort(names);
  return names;
}

/// Returns the names that are version numbers, highest first.
std::vector<std::string> versionsAmong(std::vector<std::string> names) {
  llvm::erase_if(names, [](const std::string &name) {
    return !llvm::all_of(name, llvm::isDigit);
  });
  llvm::sort(names, [](llvm::StringRef a, llvm::StringRef b) {
    return a.ltrim('0').compare_numeric(b.ltrim('0')) > 0;
  });
  return names;
}

/// Throws if `folder` is a SavedModel's variables/ folder. `path` is what the
/// user gave: that folder, or a file in it.
void refuseVariables(const fs::path &path, const fs::path &folder) {
  std::error_code ignored;
  fs::path inner = fs::canonical("." / folder, ignored);
  require(
      inner.filename() != "variables" || !graphFileIn(inner.parent_path()),
      path,
      " holds only the variables of a SavedModel; give the model's folder, ",
      inner.parent_path());
}

fs::path searchFolder(const fs::path &folder) {
  if (std::optional<fs::path> file = graphFileIn(folder))
    return *file;
  std::error_code error;
  std::vector<std::string> names = namesIn(folder, error);
  require(!error, "cannot read ", folder, ": ", error.message());
  // TensorFlow writes a version's graph last, so one with none is unfinished.
  std::vector<std::string> versions = versionsAmong(names);
  for (const std::string &version : versions) {
    if (std::optional<fs::path> file = graphFileIn(folder / version))
      return *file;
    // A version that we may not read is an error, or an older one would
    // silently be loaded.
    std::ignore = fs::status(folder / version / kGraphFiles.front(), error);
    require(error != std::errc::permission_denied, "cannot read ",
            folder / version, ": ", error.message());
  }

  refuseVariables(folder, folder);
  for (const std::string &name : names)
    require(!graphFileIn(folder / name), folder,
            " is not a SavedModel, but holds one; did you mean ", folder / name,
            "?");
  refuseOtherFolder(folder, names);
  fail(folder, names.empty() ? " is an empty folder, not" : " is not",
       " a SavedModel, which is a folder with a saved_model.pb",
       versions.empty() ? "" : ", and none of its numbered versions has one",
       "; write one with tf.saved_model.save(module, folder), or Keras's "
       "model.export(folder)");
}

[[noreturn]] void refuseMissing(const fs::path &path, std::error_code error) {
  require(error == std::errc::no_such_file_or_directory ||
              error == std::errc::not_a_directory,
          "cannot read ", path, ": ", error.message());
  if (fs::path index = path.native() + ".index"; fs::exists(index, error)) {
    refuseVariables(path, path.parent_path());
    refuseCheckpoint(path, path);
  }
  std::string missing = text("there is no model at ", path);
  require(!llvm::StringRef(path.native()).contains("://"), missing,
          ", which is a URL; download it, and give its folder");
  require(!fs::is_symlink(path, error), missing,
          ", which is a link to nothing");
  fs::path named = path.has_filename() ? path : path.parent_path();
  if (std::optional<std::string> nearest = nearestChoice(
          named.filename().native(), namesIn(named.parent_path(), error)))
    fail(missing, "; did you mean ", named.parent_path() / *nearest, "?");
  fail(missing);
}

} // namespace

bool hasExtension(const fs::path &path, std::string_view extension) {
  return llvm::StringRef(path.native()).ends_with_insensitive(extension);
}

bool isSavedModelFile(const fs::path &path) {
  return llvm::is_contained(kGraphFiles, path.filename());
}

fs::path folderOf(const fs::path &path) {
  return isSavedModelFile(path) ? path.parent_path() : path;
}

fs::path findModelFile(const fs::path &path) {
  std::error_code error;
  fs::file_status status = fs::status(path, error);
  if (!fs::exists(status))
    refuseMissing(path, error);
  require(fs::is_directory(status) || fs::is_regular_file(status), path,
          " is neither a folder nor a plain file; give a SavedModel's folder");
  fs::path file = fs::is_directory(status) ? searchFolder(path) : path;
  if (fs::is_symlink(path, error) && !isSavedModelFile(file))
    if (fs::path target = fs::canonical(path, error); isSavedModelFile(target))
      file = target;

  if (!isSavedModelFile(file)) {
    refuseVariables(file, file.parent_path());
    refuseLfsPointer(file);
    refuseOtherFile(file);
    require(fs::file_size(file, error) > 0, ErrorKind::DamagedFile, file,
            " is an empty file, not a SavedModel or a graph; copy or save the "
            "model again");
    return file;
  }
  refuseLfsPointer(file);
  fs::path variables = folderOf(file) / "variables";
  for (const std::string &name : namesIn(variables, error))
    refuseLfsPointer(variables / name);
  return file;
}

} // namespace statelift
