#pragma once

#include "Runtime/Tables.h"
#include "Runtime/Variables.h"

#include <filesystem>

namespace statelift {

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
  /// The only folder that a kernel may read from. Empty if there is none.
  std::filesystem::path folder;
};

} // namespace statelift
