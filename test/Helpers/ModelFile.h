#pragma once

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"

#include <filesystem>
#include <fstream>

namespace statelift::testing {

/// A .mlir model in a temporary file, which lasts as long as this does.
class ModelFile {
public:
  explicit ModelFile(std::string_view program) {
    llvm::SmallString<128> name;
    llvm::sys::fs::createUniquePath("statelift-%%%%%%%%.mlir", name,
                                    /*MakeAbsolute=*/true);
    path = name.c_str();
    std::ofstream(path) << program;
  }
  ModelFile(const ModelFile &) = delete;
  ~ModelFile() {
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }

  std::filesystem::path path;
};

} // namespace statelift::testing
