// The text files from which tables are filled.
#pragma once

#include "Runtime/Tables.h"

#include <filesystem>

namespace statelift::host {

struct VocabularyFormat {
  static constexpr int64_t kWholeLine = -2;
  static constexpr int64_t kLineNumber = -1;

  /// The index of a column, or one of the two above.
  int64_t keyColumn, valueColumn;
  char delimiter;
  int64_t firstLineNumber;
  /// How many lines to read, or -1 for all.
  int64_t numLines;
};

/// Reads the file `name`, which must lie in the model's `folder`. Throws Error.
TableContents readVocabulary(const std::filesystem::path &folder,
                             const std::filesystem::path &name,
                             const VocabularyFormat &format, DType keyType,
                             DType valueType);

} // namespace statelift::host
