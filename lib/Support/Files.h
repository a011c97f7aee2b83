#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <filesystem>
#include <memory>

namespace statelift {

/// The contents of a file, mapped where that pays.
std::shared_ptr<llvm::MemoryBuffer> readFile(const std::filesystem::path &path);

/// Writes a file whole or, if `write` or the disk fails, not at all.
void writeFile(const std::filesystem::path &path,
               llvm::function_ref<void(llvm::raw_ostream &)> write);

/// Puts a folder that `fill` has filled in the place of `path`. If that fails,
/// what was there stays.
void replaceFolder(
    const std::filesystem::path &path,
    llvm::function_ref<void(const std::filesystem::path &)> fill);

} // namespace statelift
