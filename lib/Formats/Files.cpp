#include "Formats/Files.h"

#include "Base/Memory.h"
#include "Formats/InputFile.h"
#include "Text/Llvm.h"

namespace statelift {

std::shared_ptr<llvm::MemoryBuffer>
readFile(const std::filesystem::path &path) {
  return decodeFile(InputFile(path), [](const InputFile &file) {
    requireMemory(file.size(), 1, "its ", file.size(), " bytes");
    auto buffer =
        llvm::WritableMemoryBuffer::getNewUninitMemBuffer(file.size());
    if (!buffer)
      failForMemory();
    file.read(0, std::as_writable_bytes(
                     std::span(buffer->getBufferStart(), file.size())));
    return buffer;
  });
}

} // namespace statelift
