// Finds the file that holds a model's graph, from the path that the user gave.
#pragma once

#include <filesystem>

namespace statelift {

/// Returns the saved_model.pb or saved_model.pbtxt in a folder. In a folder of
/// numbered versions, it takes the highest finished one. A file that may hold a
/// graph is returned as it is. For anything else, this throws an Error that
/// says what the path is.
std::filesystem::path findModelFile(const std::filesystem::path &path);

/// The comparison ignores case.
bool hasExtension(const std::filesystem::path &path,
                  std::string_view extension);

/// Whether the file is named saved_model.pb or saved_model.pbtxt.
bool isSavedModelFile(const std::filesystem::path &path);

/// Returns the SavedModel's folder, given that folder or its graph file.
std::filesystem::path folderOf(const std::filesystem::path &path);

} // namespace statelift
