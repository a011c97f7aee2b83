// Reading files that another program may overwrite at any time. None is mapped,
// since a mapping shows the new bytes, and ends the process if the file
// shrinks.
#pragma once

#include "Text/Llvm.h"
#include "llvm/Support/MemoryBuffer.h"

#include <span>

namespace statelift {

/// What tells one version of a file from another, short of reading it.
struct FileStamp {
  uint64_t device = 0, inode = 0, size = 0;
  /// In nanoseconds. Any program can set the first, and none the second, which
  /// also moves when the file is linked, renamed or removed.
  uint64_t modified = 0, changed = 0;

  bool operator==(const FileStamp &) const = default;
};

/// An open file, which stays readable when it is removed or renamed over.
/// Threads may read at once. Only the constructor's errors name the file.
class InputFile {
public:
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile &) = delete;
  ~InputFile();

  /// Both are as they were when it was opened.
  const FileStamp &stamp() const { return opened; }
  uint64_t size() const { return opened.size; }

  /// Fills `bytes`, which must lie within `size`. They may be new ones.
  void read(uint64_t offset, std::span<std::byte> bytes) const;
  /// At most `count` bytes.
  std::string read(uint64_t offset, uint64_t count) const;
  /// Visits a range in pieces that fit the processor's cache.
  void forEachChunk(uint64_t offset, uint64_t count,
                    llvm::function_ref<void(llvm::StringRef)> visit) const;
  static constexpr uint64_t kChunkBytes = 256 << 10;

  /// Throws if it has been written to since it was opened.
  void requireUnchanged() const;

  /// For a file that is kept for long. If half of the process's descriptors are
  /// in use, each later read opens whatever is then at `path`.
  void closeIfScarce();

  const std::filesystem::path path;

private:
  void withDescriptor(llvm::function_ref<void(int)> use) const;

  FileStamp opened;
  int descriptor = -1;
  /// All of a pipe or a small file, which then needs no descriptor.
  std::unique_ptr<llvm::MemoryBuffer> held;
};

/// As `numElements`, for a shape that a file declares. If no tensor can have
/// that shape, the file is damaged.
int64_t numDeclaredElements(std::span<const int64_t> shape);

/// Gives what `decode` makes of one version of the file. Its errors name that.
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
