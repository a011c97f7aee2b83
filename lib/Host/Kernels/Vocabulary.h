// The text files from which tables are filled.
#pragma once

#include "State/Tables.h"

namespace statelift::host {

struct VocabularyFormat {
  static constexpr int64_t kWholeLine = -2;
  static constexpr int64_t kLineNumber = -1;

  /// Each is the index of a column, kWholeLine or kLineNumber.
  int64_t keyColumn, valueColumn;
  char delimiter;
  int64_t firstLineNumber;
  /// How many lines to read, or -1 for all.
  int64_t numLines;
};

/// Parses the contents of a vocabulary file into a table's keys and values.
/// Throws Error.
TableContents parseVocabulary(StringRef contents,
                              const VocabularyFormat &format, DType keyType,
                              DType valueType);

} // namespace statelift::host
