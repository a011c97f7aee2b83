#include "Export/Native/Archive.h"

#include "Export/Native/ObjectWriter.h"
#include "Formats/Files.h"
#include "llvm/Object/ArchiveWriter.h"

#include <dlfcn.h>

namespace fs = std::filesystem;

namespace statelift::native {
namespace {

fs::path findOwnFolder() {
  Dl_info own{};
  dladdr(reinterpret_cast<void *>(findOwnFolder), &own);
  std::error_code ignored;
  return fs::canonical(own.dli_fname ? own.dli_fname : "", ignored)
      .parent_path();
}

} // namespace

Runtime::Runtime(const std::string &architecture) {
  fs::path path =
      findOwnFolder() / text("statelift-runtime-", architecture, ".a");
  std::error_code ignored;
  require(fs::exists(path, ignored), ErrorKind::Unsupported,
          "this statelift has no runtime for ", architecture,
          ", which would be ", path,
          "; install the packages in requirements/debian-build.txt, and build "
          "statelift again");
  archive = readFile(path);
  auto members = checked(llvm::object::Archive::create(*archive));
  llvm::Error error = llvm::Error::success();
  for (const llvm::object::Archive::Child &member : members->children(error))
    objects.push_back(checked(member.getBuffer()));
  if (error)
    checked<bool>(std::move(error));
}

void writeArchive(const fs::path &file, const std::string &member,
                  llvm::StringRef object) {
  writeFile(file, [&](llvm::raw_ostream &os) {
    llvm::NewArchiveMember only(llvm::MemoryBufferRef(object, member));
    if (llvm::Error error = llvm::writeArchiveToStream(
            os, only, llvm::SymtabWritingMode::NormalSymtab,
            llvm::object::Archive::K_GNU, /*Deterministic=*/true,
            /*Thin=*/false))
      fail(ErrorKind::Unsupported, "cannot write ", file, ": ",
           llvm::toString(std::move(error)));
  });
}

} // namespace statelift::native
