#include "Support/Files.h"

#include "Support/Fail.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

#include <cstdio>
#include <fcntl.h>

namespace fs = std::filesystem;

namespace statelift {
namespace {

void checkWrite(std::error_code error, const fs::path &path) {
  require(!error, "cannot write ", path, ": ", error.message());
}

/// A free name beside `path`, so that a rename can put it in place.
fs::path draftOf(const fs::path &path) {
  llvm::SmallString<32> name;
  llvm::sys::fs::createUniquePath(".statelift-%%%%%%%%%%%%", name,
                                  /*MakeAbsolute=*/false);
  return path.parent_path() / name.c_str();
}

} // namespace

std::shared_ptr<llvm::MemoryBuffer> readFile(const fs::path &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path.native(), /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    fail("cannot read ", path, ": ", buffer.getError().message());
  return std::move(*buffer);
}

void writeFile(const fs::path &path,
               llvm::function_ref<void(llvm::raw_ostream &)> write) {
  fs::path draft = draftOf(path);
  std::error_code error;
  llvm::raw_fd_ostream os(draft.native(), error);
  checkWrite(error, path);
  llvm::scope_exit discard([&] {
    // A stream that is destroyed with an error ends the process.
    os.flush();
    os.clear_error();
    fs::remove(draft, error);
  });
  write(os);
  os.close();
  checkWrite(os.error(), path);
  fs::rename(draft, path, error);
  checkWrite(error, path);
}

void replaceFolder(const fs::path &path,
                   llvm::function_ref<void(const fs::path &)> fill) {
  std::error_code error;
  fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  checkWrite(error, path);
  if (!target.has_filename())
    target = target.parent_path();
  fs::path draft = draftOf(target);
  fs::create_directories(draft, error);
  checkWrite(error, path);
  llvm::scope_exit discard([&] { fs::remove_all(draft, error); });
  fill(draft);
  // After an exchange, the draft's name holds the old contents.
  unsigned flags = fs::exists(target, error) ? RENAME_EXCHANGE : 0;
  if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, target.c_str(), flags) != 0)
    checkWrite({errno, std::generic_category()}, path);
}

} // namespace statelift
