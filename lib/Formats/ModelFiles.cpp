#include "Formats/ModelFiles.h"

#include "Formats/Folder.h"
#include "llvm/Support/xxhash.h"

#include <bit>

namespace fs = std::filesystem;

namespace statelift {
namespace {

/// Hashing this much adds about 10 ms to a load.
constexpr uint64_t kMaxHashedBytes = 32 << 20;

/// Copies the file to `os`, and returns a hash of its contents.
uint64_t copyAndHash(const InputFile &input, llvm::raw_ostream &os) {
  return decodeFile(input, [&](const InputFile &file) {
    uint64_t hash = 0;
    file.forEachChunk(0, file.size(), [&](llvm::StringRef chunk) {
      hash = llvm::xxh3_64bits(
          llvm::ArrayRef(std::bit_cast<std::array<uint8_t, 2 * sizeof hash>>(
              std::array{hash, llvm::xxh3_64bits(chunk)})));
      os << chunk;
    });
    return hash;
  });
}

uint64_t hashOf(const InputFile &file) {
  llvm::raw_null_ostream nowhere;
  return copyAndHash(file, nowhere);
}

void requireAsLoaded(bool isSame, const fs::path &file) {
  require(isSame, ErrorKind::DamagedFile, "the model needs ", file,
          ", which has been changed, removed or replaced since it was loaded; "
          "put it back, or save the state to a file and load the model again");
}

} // namespace

fs::path ModelFiles::keyOf(const fs::path &name) const {
  return (folder / name).lexically_normal().lexically_relative(folder);
}

std::optional<ModelFiles::Version>
ModelFiles::versionOf(const fs::path &name) const {
  std::scoped_lock lock(mutex);
  auto found = recorded.find(keyOf(name));
  return found == recorded.end() ? std::nullopt : std::optional(found->second);
}

fs::path ModelFiles::pathOf(const fs::path &name) const {
  std::error_code ignored;
  requireAsLoaded(!versionOf(name) || fs::exists(folder / name, ignored),
                  folder / name);
  fs::path file = fileOfModel(folder, name);
  require(fs::exists(file, ignored), ErrorKind::DamagedFile,
          "the model lacks the file ", file,
          "; copy the model with its whole assets folder");
  return file;
}

void ModelFiles::record(const fs::path &name) {
  if (versionOf(name))
    return;
  try {
    InputFile file(fileOfModel(folder, name));
    Version version{file.stamp()};
    if (uint64_t cost = recorded.empty() ? 0 : file.size();
        cost <= kMaxHashedBytes - hashedBytes) {
      version.hash = hashOf(file);
      hashedBytes += cost;
    }
    std::scoped_lock lock(mutex);
    recorded[keyOf(name)] = version;
  } catch (const Error &error) {
    // A file that cannot be read fails only the code that later needs it.
    if (error.kind() == ErrorKind::OutOfMemory)
      throw;
  }
}

std::vector<fs::path> ModelFiles::recordedNames() const {
  std::scoped_lock lock(mutex);
  auto names = llvm::make_first_range(recorded);
  return {names.begin(), names.end()};
}

void ModelFiles::requireUnchanged(const fs::path &name) const {
  std::optional<Version> loaded = versionOf(name);
  if (!loaded)
    return;
  InputFile file(pathOf(name));
  requireAsLoaded(file.stamp() == loaded->stamp ||
                      (loaded->hash && loaded->hash == hashOf(file)),
                  folder / name);
}

bool ModelFiles::isCopyOf(const fs::path &name, const fs::path &other) const {
  std::optional<Version> loaded = versionOf(name);
  return loaded && fs::is_regular_file(other) &&
         loaded->hash == hashOf(InputFile(other));
}

void ModelFiles::copy(const fs::path &name, llvm::raw_ostream &os) {
  std::optional<Version> loaded = versionOf(name);
  InputFile file(pathOf(name));
  uint64_t hash = copyAndHash(file, os);
  if (!loaded)
    return;
  requireAsLoaded(loaded->hash ? loaded->hash == hash
                               : loaded->stamp == file.stamp(),
                  folder / name);
  // Saving over the model's own folder replaces the file with this copy, which
  // has another stamp. The hash lets us recognize it.
  std::scoped_lock lock(mutex);
  recorded[keyOf(name)] = {file.stamp(), hash};
}

void ModelFiles::read(const fs::path &name,
                      llvm::function_ref<void(llvm::StringRef)> use) {
  std::string contents;
  llvm::raw_string_ostream os(contents);
  copy(name, os);
  try {
    use(contents);
  } catch (const Error &) {
    std::scoped_lock lock(mutex);
    if (!used.contains(keyOf(name)))
      recorded.erase(keyOf(name));
    throw;
  }
  std::scoped_lock lock(mutex);
  used.insert(keyOf(name));
}

} // namespace statelift
