// Atomic writes. A file or a folder is written under a temporary name beside
// its destination, flushed to the disk, and then renamed. The rename is the one
// step that cannot be left half done.

#include "Formats/Files.h"
#include "Text/Llvm.h"
#include "statelift/TensorIO.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

#include <cstdio>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fs = std::filesystem;

namespace statelift {
namespace {

/// Linux's own limit on the length of a chain of symbolic links.
constexpr int kMaxLinks = 40;

/// Runs `steps`, and turns a system error into an Error that names the path as
/// the user spelled it.
template <typename Steps>
void writing(const fs::path &path, Steps steps) {
  try {
    steps();
  } catch (const std::system_error &error) {
    fail("cannot write ", path, ": ", error.code().message());
  }
}

int checked(int result) {
  if (result < 0)
    throw std::system_error(errno, std::generic_category());
  return result;
}

/// An unused path in `folder`. The destructor removes whatever is then at that
/// path.
struct TemporaryPath {
  explicit TemporaryPath(const fs::path &folder) {
    llvm::SmallString<32> name;
    llvm::sys::fs::createUniquePath(".statelift-%%%%%%%%%%%%", name,
                                    /*MakeAbsolute=*/false);
    path = folder / name.c_str();
  }
  TemporaryPath(const TemporaryPath &) = delete;
  ~TemporaryPath() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  fs::path path;
};

/// Follows the symbolic links at the end of `path`, even to a file that does
/// not exist yet. Links in /proc, such as the one behind /dev/stdout, stand for
/// open files, and are not followed.
fs::path targetOf(const fs::path &path) {
  if (path.native().find('\0') != std::string::npos)
    throw std::system_error(std::make_error_code(std::errc::invalid_argument));
  fs::path target = fs::absolute(path);
  for (int hop = 0; hop < kMaxLinks && fs::is_symlink(target); ++hop) {
    fs::path folder = fs::canonical(target.parent_path());
    if (folder.native().starts_with("/proc/"))
      break;
    target = folder / fs::read_symlink(target);
  }
  return target;
}

/// Whether `target` is a device, a pipe or a link in /proc. A rename would
/// replace it with a regular file, so it is written to directly.
bool isStream(const fs::path &target) {
  return fs::is_other(target) || fs::is_symlink(target);
}

bool isMountPoint(const fs::path &path) {
  struct statx facts{};
  return statx(AT_FDCWD, path.c_str(), 0, 0, &facts) == 0 &&
         (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

/// Throws unless `target` may be replaced. The rename would not check this: it
/// needs only the right to write the folder, and would replace a read-only
/// file.
void checkTarget(const fs::path &target) {
  if (fs::is_directory(target) || !target.has_filename())
    throw std::system_error(std::make_error_code(std::errc::is_a_directory));
  if (fs::exists(target))
    checked(access(target.c_str(), W_OK));
  require(isStream(target) || !isMountPoint(target), "cannot write ", target,
          ": a mounted file cannot be replaced in one step; mount its folder");
}

void copyPermissions(const fs::path &from, const fs::path &to) {
  struct stat old{};
  if (stat(from.c_str(), &old) != 0)
    return;
  // Failures are ignored: only root may change a file's owner, and some file
  // systems have no modes.
  if (chown(to.c_str(), old.st_uid, old.st_gid) != 0)
    std::ignore = chown(to.c_str(), -1, old.st_gid);
  chmod(to.c_str(), old.st_mode & ALLPERMS);
}

/// Failures are ignored: not every folder can be flushed, and the data is
/// already on the disk.
void flushFolder(const fs::path &folder) {
  int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return;
  fsync(descriptor);
  close(descriptor);
}

void flushFolders(const fs::path &top) {
  for (const fs::directory_entry &entry : fs::recursive_directory_iterator(top))
    if (entry.is_directory())
      flushFolder(entry);
  flushFolder(top);
}

int create(const TemporaryPath &temporary) {
  return checked(open(temporary.path.c_str(),
                      O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE));
}

/// Calls `write` on a stream for the descriptor, flushes it to the disk, and
/// closes it.
void writeTo(int descriptor,
             llvm::function_ref<void(llvm::raw_ostream &)> write) {
  llvm::scope_exit release([&] { close(descriptor); });
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/false);
  // LLVM ends the process if a stream is destroyed with a pending error.
  llvm::scope_exit clearError([&] {
    os.flush();
    os.clear_error();
  });
  write(os);
  os.flush();
  if (os.has_error())
    throw std::system_error(os.error());
  // A pipe or a terminal has nothing to flush.
  if (int result = fsync(descriptor); result < 0 && errno != EINVAL)
    checked(result);
}

fs::path folderAt(const fs::path &path) {
  fs::path target = fs::weakly_canonical(targetOf(path));
  return target.has_filename() ? target : target.parent_path();
}

int exchange(const fs::path &first, const fs::path &second) {
  return renameat2(AT_FDCWD, first.c_str(), AT_FDCWD, second.c_str(),
                   RENAME_EXCHANGE);
}

/// Replacing the current directory would leave the user's shell in a deleted
/// folder. So this links the new contents into the original folder, which is
/// now at `old`, and exchanges the two again.
void restoreCurrentDirectory(const fs::path &old, const fs::path &target) {
  for (const fs::directory_entry &entry : fs::directory_iterator(old))
    fs::remove_all(entry);
  fs::copy(target, old,
           fs::copy_options::recursive | fs::copy_options::create_hard_links);
  flushFolders(old);
  checked(exchange(old, target));
}

} // namespace

void checkWritable(const fs::path &file) {
  writing(file, [&] {
    fs::path target = targetOf(file);
    checkTarget(target);
    if (!isStream(target))
      close(create(TemporaryPath(target.parent_path())));
  });
}

void writeFile(const fs::path &path,
               llvm::function_ref<void(llvm::raw_ostream &)> write) {
  writing(path, [&] {
    fs::path target = targetOf(path);
    checkTarget(target);
    if (isStream(target))
      return writeTo(
          checked(open(target.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)),
          write);
    TemporaryPath temporary(target.parent_path());
    int descriptor = create(temporary);
    copyPermissions(target, temporary.path);
    writeTo(descriptor, write);
    fs::rename(temporary.path, target);
    flushFolder(target.parent_path());
  });
}

void checkReplaceable(const fs::path &path) {
  writing(path, [&] {
    fs::path target = folderAt(path);
    require(!isMountPoint(target), "cannot write ", path,
            ": a mount point cannot be replaced in one step; name a folder "
            "inside it");
    fs::path parent = target.parent_path();
    while (!fs::exists(parent))
      parent = parent.parent_path();
    TemporaryPath first(parent);
    TemporaryPath second(parent);
    fs::create_directory(first.path);
    if (!fs::exists(target))
      return;
    require(fs::is_directory(target), path, " is not a folder; name a new one");
    checked(access(target.c_str(), W_OK));
    fs::create_directory(second.path);
    require(fs::is_empty(target) || exchange(first.path, second.path) == 0,
            "cannot write ", path,
            ": its file system cannot replace a folder in one step; name a new "
            "or empty folder");
  });
}

void replaceFolder(const fs::path &path,
                   llvm::function_ref<void(const fs::path &)> fill) {
  checkReplaceable(path);
  writing(path, [&] {
    fs::path target = folderAt(path);
    TemporaryPath temporary(target.parent_path());
    fs::create_directories(temporary.path);
    copyPermissions(target, temporary.path);
    try {
      fill(temporary.path);
    } catch (const Error &error) {
      // The temporary name would mean nothing to the user.
      std::string message = error.what();
      if (size_t at = message.find(temporary.path); at != std::string::npos)
        message.replace(at, temporary.path.native().size(), path);
      fail(error.kind(), message);
    }
    for (const fs::path &made :
         fs::recursive_directory_iterator(temporary.path))
      copyPermissions(target / made.lexically_relative(temporary.path), made);
    flushFolders(temporary.path);

    std::error_code absent;
    bool isCurrent = fs::equivalent(target, ".", absent);
    // After an exchange, the temporary path holds the old contents, and its
    // destructor removes them.
    if (exchange(temporary.path, target) != 0)
      fs::rename(temporary.path, target);
    else if (isCurrent)
      restoreCurrentDirectory(temporary.path, target);
    flushFolder(target.parent_path());
  });
}

} // namespace statelift
