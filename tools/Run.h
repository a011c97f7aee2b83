// What `statelift run` does, once its flags are parsed.
#pragma once

#include "statelift/Model.h"

namespace statelift {

/// An empty path means that its flag was not given.
struct RunOptions {
  std::optional<std::string> signature;
  std::map<std::string, std::string> values;
  std::string inputs, loadState;
  std::string outputs, trace, saveState, saveModel;
  int64_t steps = 1;
  bool profile = false;
};

/// Runs the steps, and writes the requested files only if every step succeeds.
/// A file that cannot be written does not stop the others. Throws Error.
void runSteps(Model &model, const RunOptions &options);

} // namespace statelift
