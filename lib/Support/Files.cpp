#include "Support/Files.h"

#include "Support/Fail.h"

namespace fs = std::filesystem;

namespace statelift {

std::shared_ptr<llvm::MemoryBuffer> readFile(const fs::path &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path.native(), /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    fail("cannot read ", path, ": ", buffer.getError().message());
  return std::move(*buffer);
}

} // namespace statelift
