// Recognizing what people take for a SavedModel. Each function throws an Error
// that says what the path is and, where there is a way, how to export one.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace statelift {

/// Returns if the file is of no format that it knows.
void refuseOtherFile(const std::filesystem::path &file);
/// Returns if the names in the folder are those of no format that it knows.
void refuseOtherFolder(const std::filesystem::path &folder,
                       const std::vector<std::string> &names);
/// Returns unless the file is what git leaves in the place of one in Git LFS.
void refuseLfsPointer(const std::filesystem::path &file);
/// `prefix` is the name of the checkpoint's files, without their extensions.
[[noreturn]] void refuseCheckpoint(const std::filesystem::path &path,
                                   const std::filesystem::path &prefix);

} // namespace statelift
