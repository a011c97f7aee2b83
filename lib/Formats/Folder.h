// A model may come from anyone, and must not read its user's other files.
#pragma once

#include <filesystem>

namespace statelift {

/// Returns the canonical path of `name`, which is absolute or relative to
/// `folder`. Throws Error if it lies outside the folder, or if it exists but is
/// not a regular file, since a pipe or a device could be read for ever. As an
/// exception, a snapshot in Hugging Face's cache may link to the blobs of its
/// own repository and to the cache's shared blobs.
std::filesystem::path fileOfModel(const std::filesystem::path &folder,
                                  const std::filesystem::path &name);

} // namespace statelift
