// Static libraries: the runtime's, which is read, and a model's, which is
// written. Both throw Error.
#pragma once

#include "llvm/Support/MemoryBuffer.h"

#include <filesystem>
#include <vector>

namespace statelift::native {

/// The object files of Standalone/ and of all that it uses.
struct Runtime {
  explicit Runtime(const std::string &architecture);

  std::shared_ptr<llvm::MemoryBuffer> archive;
  std::vector<llvm::StringRef> objects;
};

/// Writes an archive of one object file, with the index that linkers need.
void writeArchive(const std::filesystem::path &file, const std::string &member,
                  llvm::StringRef object);

} // namespace statelift::native
