// A model may come from anyone, and must not read its user's other files.
#pragma once

#include <filesystem>

namespace statelift {

/// The real path of `name`, which is absolute or relative to `folder`. Throws
/// Error if that is outside the folder, or is there but is no regular file: a
/// pipe or a device could be read for ever. A snapshot in Hugging Face's cache
/// may link to the blobs of its own repository, and to those that all share.
std::filesystem::path fileOfModel(const std::filesystem::path &folder,
                                  const std::filesystem::path &name);

} // namespace statelift
