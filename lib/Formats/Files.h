// Reading files, and writing them whole or not at all. Every function throws
// Error.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <filesystem>
#include <memory>

namespace statelift {

/// A copy of all of a file, which must not change while it is read.
std::shared_ptr<llvm::MemoryBuffer> readFile(const std::filesystem::path &path);

/// Writes a file, or the one that `path` links to. If `write`, the disk or the
/// power fails, what was there stays. A device or a pipe is simply written to.
void writeFile(const std::filesystem::path &path,
               llvm::function_ref<void(llvm::raw_ostream &)> write);

/// Puts a folder that `fill` has filled, with `writeFile`, in the place of
/// `path`. If that fails, what was there stays.
void replaceFolder(
    const std::filesystem::path &path,
    llvm::function_ref<void(const std::filesystem::path &)> fill);
/// Throws what `replaceFolder` would, short of a full disk.
void checkReplaceable(const std::filesystem::path &path);

} // namespace statelift
