#include "Formats/InputFile.h"

#include "statelift/Tensor.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace statelift {
namespace {

constexpr const char *kOverwritten =
    "it has been overwritten since it was opened; load it again, and replace "
    "a file that is in use by renaming another over it";

FileStamp stampOf(const struct stat &facts) {
  auto nanoseconds = [](timespec time) {
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
  };
  return {facts.st_dev, facts.st_ino, static_cast<uint64_t>(facts.st_size),
          nanoseconds(facts.st_mtim), nanoseconds(facts.st_ctim)};
}

int openToRead(const std::filesystem::path &path, int flags = 0) {
  return llvm::sys::RetryAfterSignal(-1, open, path.c_str(),
                                     O_RDONLY | O_CLOEXEC | flags);
}

} // namespace

InputFile::InputFile(std::filesystem::path name)
    : path(std::move(name)), descriptor(openToRead(path)) {
  if (descriptor < 0)
    fail("cannot read ", path, ": ", llvm::sys::StrError());
  llvm::scope_exit release([&] { close(std::exchange(descriptor, -1)); });
  struct stat facts{};
  fstat(descriptor, &facts);
  opened = stampOf(facts);
  bool isRegular = S_ISREG(facts.st_mode);
  if (isRegular && size() > kChunkBytes) {
    release.release();
    return;
  }
  // These two flags stop LLVM from mapping the file.
  auto all = llvm::MemoryBuffer::getOpenFile(
      descriptor, path.native(), isRegular ? size() : UINT64_MAX,
      /*RequiresNullTerminator=*/true, /*IsVolatile=*/true);
  if (!all)
    fail("cannot read ", path, ": ", all.getError().message());
  held = isRegular ? decodeFile(*this, [&](auto &) { return std::move(*all); })
                   : std::move(*all);
  opened.size = held->getBufferSize();
}

InputFile::~InputFile() {
  if (descriptor >= 0)
    close(descriptor);
}

void InputFile::closeIfScarce() {
  // The system hands out the lowest free descriptor, so ours shows how many are
  // in use.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (std::cmp_greater_equal(descriptor, limit.rlim_cur / 2))
    close(std::exchange(descriptor, -1));
}

void InputFile::withDescriptor(llvm::function_ref<void(int)> use) const {
  if (descriptor >= 0)
    return use(descriptor);
  // A pipe may have replaced the file, and a blocking open of a pipe would
  // hang.
  int reopened = openToRead(path, O_NONBLOCK);
  if (reopened < 0)
    fail(ErrorKind::DamagedFile, llvm::sys::StrError());
  llvm::scope_exit release([&] { close(reopened); });
  use(reopened);
}

void InputFile::read(uint64_t offset, std::span<std::byte> bytes) const {
  if (held) {
    std::copy_n(held->getBufferStart() + offset, bytes.size(),
                reinterpret_cast<char *>(bytes.data()));
    return;
  }
  withDescriptor([&](int source) {
    while (!bytes.empty()) {
      ssize_t count =
          llvm::sys::RetryAfterSignal(-1, pread, source, bytes.data(),
                                      bytes.size(), static_cast<off_t>(offset));
      if (count <= 0)
        fail(ErrorKind::DamagedFile,
             count == 0 ? kOverwritten : llvm::sys::StrError());
      offset += count;
      bytes = bytes.subspan(count);
    }
  });
}

std::string InputFile::read(uint64_t offset, uint64_t count) const {
  std::string bytes(std::min(count, size() - offset), '\0');
  read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void InputFile::forEachChunk(
    uint64_t offset, uint64_t count,
    llvm::function_ref<void(llvm::StringRef)> visit) const {
  std::string chunk;
  for (uint64_t done = 0; done < count; done += chunk.size()) {
    chunk.resize(std::min(count - done, kChunkBytes));
    read(offset + done, std::as_writable_bytes(std::span(chunk)));
    visit(chunk);
  }
}

void InputFile::requireUnchanged() const {
  if (held)
    return;
  struct stat facts{};
  withDescriptor([&](int source) { fstat(source, &facts); });
  FileStamp now = stampOf(facts);
  require(now.size == opened.size && now.modified == opened.modified,
          ErrorKind::DamagedFile, kOverwritten);
}

int64_t numDeclaredElements(std::span<const int64_t> shape) {
  return withBadInputAs(ErrorKind::DamagedFile,
                        [&] { return numElements(shape); });
}

} // namespace statelift
