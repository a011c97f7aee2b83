// The index of a checkpoint, which is a table in LevelDB's format.
#pragma once

#include "IR/Mlir.h"

namespace statelift {

struct IndexRow {
  std::string key, value;
};

/// The reader returns rows sorted by key, and the writer requires them so.
std::vector<IndexRow> readIndexRows(StringRef index);
void writeIndexRows(llvm::raw_ostream &os, ArrayRef<IndexRow> rows);

} // namespace statelift
