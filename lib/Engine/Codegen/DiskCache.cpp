// An entry is a file that is named by the digest of its key. It holds a digest
// of that name and the object code, and then the code.

#include "Engine/Codegen/DiskCache.h"

#include "Engine/Codegen/NativeCode.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <link.h>

namespace fs = llvm::sys::fs;

namespace statelift::engine {
namespace {

constexpr uint64_t kMaxBytes = 256 << 20;
constexpr uint64_t kMaxFiles = 10000;
constexpr size_t kDigestBytes = 16;

StringRef buildIdIn(StringRef notes) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(notes.data());
    notes = notes.substr(sizeof(*note) + llvm::alignTo(note->n_namesz, 4));
    if (note->n_type == NT_GNU_BUILD_ID)
      return notes.take_front(note->n_descsz);
    notes = notes.substr(llvm::alignTo(note->n_descsz, 4));
  }
  return {};
}

/// Reads the id from memory, since the library's file may have been replaced.
StringRef ownBuildId() {
  StringRef id;
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *result) {
        StringRef found;
        bool isOwn = false;
        for (const auto &segment :
             ArrayRef(object->dlpi_phdr, object->dlpi_phnum)) {
          uintptr_t start = object->dlpi_addr + segment.p_vaddr;
          isOwn |=
              reinterpret_cast<uintptr_t>(ownBuildId) - start < segment.p_memsz;
          if (segment.p_type == PT_NOTE && found.empty())
            found = buildIdIn(
                {std::bit_cast<const char *>(start), segment.p_memsz});
        }
        if (isOwn)
          *static_cast<StringRef *>(result) = found;
        return int{isOwn};
      },
      &id);
  return id;
}

std::string digestOf(ArrayRef<StringRef> parts) {
  llvm::BLAKE3 hasher;
  for (StringRef part : parts)
    hasher.update(part);
  return llvm::toHex(hasher.final<kDigestBytes>(), /*LowerCase=*/true);
}

struct Entry {
  SmallString<128> folder;
  std::string name;

  std::string path() const { return (folder + "/" + name).str(); }
};

std::optional<Entry> entryFor(StringRef key) {
  static const StringRef build = ownBuildId();
  Entry entry;
  if (const char *chosen = std::getenv("STATELIFT_CACHE_DIR");
      chosen && *chosen)
    entry.folder = chosen;
  else if (llvm::sys::path::cache_directory(entry.folder))
    llvm::sys::path::append(entry.folder, "statelift");
  if (entry.folder.empty() || build.empty())
    return std::nullopt;
  // pruneCache removes only files with this prefix.
  entry.name = "llvmcache-" + digestOf({build, describeHost(), key});
  return entry;
}

} // namespace

std::optional<std::string> readFromDiskCache(StringRef key) {
  std::optional<Entry> entry = entryFor(key);
  if (!entry || !fs::is_regular_file(entry->path()))
    return std::nullopt;
  // The file is read and not mapped, since another process could truncate it.
  auto file = llvm::MemoryBuffer::getFile(entry->path(), /*IsText=*/false,
                                          /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  StringRef contents = (*file)->getBuffer();
  StringRef object = contents.substr(2 * kDigestBytes);
  if (!contents.starts_with(digestOf({entry->name, object})))
    return std::nullopt;
  return object.str();
}

void writeToDiskCache(StringRef key, StringRef object) {
  std::optional<Entry> entry = entryFor(key);
  int descriptor = 0;
  SmallString<128> draft;
  // The folder is private, since whoever can write to it can make us run their
  // code.
  if (!entry ||
      fs::create_directories(entry->folder, /*IgnoreExisting=*/true,
                             fs::owner_all) ||
      fs::createUniqueFile(entry->path() + ".%%%%%%%%", descriptor, draft))
    return;
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  os << digestOf({entry->name, object}) << object;
  os.close();
  if (os.has_error() || fs::rename(draft, entry->path()))
    std::ignore = fs::remove(draft);
  os.clear_error();

  llvm::CachePruningPolicy policy;
  policy.Interval = std::chrono::seconds(10);
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizePercentageOfAvailableSpace = 0;
  policy.MaxSizeBytes = kMaxBytes;
  policy.MaxSizeFiles = kMaxFiles;
  llvm::pruneCache(entry->folder, policy);
}

} // namespace statelift::engine
