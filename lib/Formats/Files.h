// Reading files, and writing them whole or not at all. Every function throws
// Error.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <filesystem>
#include <memory>

namespace statelift {

/// Returns a copy of the file's contents. Throws if the file changes while it
/// is being read.
std::shared_ptr<llvm::MemoryBuffer> readFile(const std::filesystem::path &path);

/// Writes the file at `path`, following symbolic links. The write is atomic: if
/// `write` throws, the disk fills or the power fails, the old contents remain.
/// A device or a pipe is written to directly.
void writeFile(const std::filesystem::path &path,
               llvm::function_ref<void(llvm::raw_ostream &)> write);

/// Atomically replaces the folder at `path` with a new one, which `fill`
/// populates by calling `writeFile`. On failure, the old folder remains.
void replaceFolder(
    const std::filesystem::path &path,
    llvm::function_ref<void(const std::filesystem::path &)> fill);
/// Throws any error that `replaceFolder` would throw for `path`, except for a
/// full disk, which cannot be foreseen.
void checkReplaceable(const std::filesystem::path &path);

} // namespace statelift
