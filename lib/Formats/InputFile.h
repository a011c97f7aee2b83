// Reading files that another program may overwrite at any time. None is mapped,
// since a mapping shows the new bytes, and ends the process if the file
// shrinks.
#pragma once

#include "Text/Llvm.h"
#include "llvm/Support/MemoryBuffer.h"

#include <span>

namespace statelift {

/// The metadata that distinguishes two versions of a file without reading it.
struct FileStamp {
  uint64_t device = 0, inode = 0, size = 0;
  /// The file's mtime and ctime, in nanoseconds. Any program can set the mtime.
  /// None can set the ctime, which also changes when the file is linked,
  /// renamed or removed.
  uint64_t modified = 0, changed = 0;

  bool operator==(const FileStamp &) const = default;
};

/// An open file, which stays readable when it is removed or replaced by a
/// rename. Several threads may read it at once. Only the constructor's errors
/// include the path; `decodeFile` adds it to the others.
class InputFile {
public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile &) = delete;
  ~InputFile();

  /// The stamp and the size are those that the file had when it was opened.
  const FileStamp &stamp() const { return opened; }
  uint64_t size() const { return opened.size; }

  /// Fills `bytes` from a range that must lie within `size()`. If the file has
  /// been overwritten, this reads the new contents; see `requireUnchanged`.
  void read(uint64_t offset, std::span<std::byte> bytes) const;
  /// Returns `count` bytes, or fewer if the file ends first.
  std::string read(uint64_t offset, uint64_t count) const;
  /// Visits a range in pieces that fit the processor's cache.
  void forEachChunk(uint64_t offset, uint64_t count,
                    llvm::function_ref<void(llvm::StringRef)> visit) const;
  static constexpr uint64_t kChunkBytes = 256 << 10;

  /// Throws if the file has been written to since it was opened.
  void requireUnchanged() const;

  /// Closes the descriptor if half of the process's descriptors are in use.
  /// Each later read then opens whatever is at `path` at that time. Call this
  /// on a long-lived file, before other threads can see it.
  void closeIfScarce();

  const std::filesystem::path path;

private:
  void withDescriptor(llvm::function_ref<void(int)> use) const;

  FileStamp opened;
  int descriptor = -1;
  /// The whole contents of a pipe or a small file, for which no descriptor is
  /// kept.
  std::unique_ptr<llvm::MemoryBuffer> held;
};

/// As `numElements`, for a shape that a file declares. If no tensor can have
/// that shape, the file is damaged.
int64_t numDeclaredElements(std::span<const int64_t> shape);

/// Returns `decode(file)`, after checking that the file did not change
/// meanwhile. Adds the file's path to any error.
template <typename Decode>
auto decodeFile(const InputFile &file, Decode decode) {
  try {
    auto result = decode(file);
    file.requireUnchanged();
    return result;
  } catch (const Error &error) {
    failWithin(error, "cannot read ", file.path, ": ");
  }
}

} // namespace statelift
