// What `statelift run` does, once its flags are parsed.
#pragma once

#include "statelift/Model.h"

namespace statelift {

/// A path that is empty was not given.
struct RunOptions {
  std::optional<std::string> signature;
  std::map<std::string, std::string> values;
  std::string inputs, loadState;
  std::string outputs, trace, saveState, saveModel;
  int64_t steps = 1;
  bool profile = false;
};

/// Writes its files only if every step succeeds, and then as many of them as it
/// can. Throws Error.
void runSteps(Model &model, const RunOptions &options);

} // namespace statelift
