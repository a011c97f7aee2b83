#pragma once

#include "State/Tables.h"
#include "State/Variables.h"

namespace statelift {

class ModelFiles;

/// All the state that a model's signatures share.
struct Store {
  /// Has everything go back to how it started.
  void reset() {
    for (Variable &variable : llvm::make_second_range(variables.byKey))
      variable.reset();
    tables.reset();
  }

  Variables variables;
  Tables tables;
  /// The only files that a kernel may read. Null if there are none.
  ModelFiles *files = nullptr;
};

} // namespace statelift
