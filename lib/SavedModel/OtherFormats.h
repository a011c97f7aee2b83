// Recognizes paths that users mistake for a SavedModel. Each function throws an
// Error that says what the path is and, where possible, how to export a
// SavedModel from it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace statelift {

/// Does nothing if the file is in no known format.
void refuseOtherFile(const std::filesystem::path &file);
/// Does nothing if the folder's entries, `names`, match no known format.
void refuseOtherFolder(const std::filesystem::path &folder,
                       const std::vector<std::string> &names);
/// Does nothing unless the file is a Git LFS pointer.
void refuseLfsPointer(const std::filesystem::path &file);
/// `prefix` is the name of the checkpoint's files, without their extensions.
[[noreturn]] void refuseCheckpoint(const std::filesystem::path &path,
                                   const std::filesystem::path &prefix);

} // namespace statelift
