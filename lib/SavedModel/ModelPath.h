// From the path that someone gives to the file that holds the model's graph.
#pragma once

#include <filesystem>

namespace statelift {

/// The saved_model.pb or saved_model.pbtxt of a folder or, in a folder of
/// numbered versions, of the highest finished one. Any file that may hold a
/// graph stands for itself. For anything else, throws an Error that says what
/// it is.
std::filesystem::path findModelFile(const std::filesystem::path &path);

/// In whichever case it is written.
bool hasExtension(const std::filesystem::path &path,
                  std::string_view extension);

/// Whether it has the name of a SavedModel's file of graphs.
bool isSavedModelFile(const std::filesystem::path &path);

/// The SavedModel's folder, given that or the file of its graphs.
std::filesystem::path folderOf(const std::filesystem::path &path);

} // namespace statelift
