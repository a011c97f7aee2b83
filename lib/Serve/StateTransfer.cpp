#include "Serve/StateTransfer.h"

#include "Base/Memory.h"
#include "Serve/Protocol/Failure.h"

#include <cstdlib>
#include <cstring>
#include <fstream>

namespace fs = std::filesystem;

namespace statelift::serve {
namespace {

/// The path of a state file, in a new folder that only this user can enter.
struct TemporaryFile {
  TemporaryFile() {
    std::string folder = fs::temp_directory_path() / "statelift-XXXXXX";
    if (!mkdtemp(folder.data()))
      throw Failure(Status::Internal,
                    "cannot make a temporary folder: ", std::strerror(errno),
                    "; set the server's TMPDIR");
    path = fs::path(folder) / "state.safetensors";
  }
  TemporaryFile(const TemporaryFile &) = delete;
  ~TemporaryFile() {
    std::error_code ignored;
    fs::remove_all(path.parent_path(), ignored);
  }

  /// Throws the error again, with `status` unless the cause is a lack of time
  /// or memory, and without the path, which means nothing to a client.
  [[noreturn]] void rethrow(const Error &error, Status status) const {
    if (error.kind() == ErrorKind::Cancelled ||
        error.kind() == ErrorKind::OutOfMemory)
      throw error;
    std::string message = error.what(), quoted = text(path);
    if (size_t at = message.find(quoted); at != std::string::npos)
      message.replace(at, quoted.size(), "the state file");
    throw Failure(status, message);
  }

  fs::path path;
};

} // namespace

std::string exportState(const Model &model) {
  TemporaryFile file;
  try {
    model.saveState(file.path);
  } catch (const Error &error) {
    file.rethrow(error, Status::Internal);
  }
  uint64_t size = fs::file_size(file.path);
  requireMemory(size, 1, "the state file");
  std::string bytes(size, '\0');
  refuseUnless(
      std::ifstream(file.path).read(bytes.data(), std::ssize(bytes)).good(),
      Status::Internal, "cannot read the state file back");
  return bytes;
}

void importState(Model &model, std::string_view bytes) {
  TemporaryFile file;
  refuseUnless((std::ofstream(file.path) << bytes).flush().good(),
               Status::Internal, "the temporary folder is full");
  try {
    model.loadState(file.path);
  } catch (const Error &error) {
    file.rethrow(error, Status::BadRequest);
  }
}

} // namespace statelift::serve
