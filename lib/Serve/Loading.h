// Makes a version of the model ready to take requests.
#pragma once

#include "Serve/Options.h"
#include "statelift/Model.h"

namespace statelift::serve {

struct Version {
  int64_t number;
  /// Sessions are forks of this, which no call changes.
  const Model asLoaded;
  /// The state for requests that have no session.
  Model shared;
  /// What its variables take in a state file.
  uint64_t stateBytes;
};

/// Opens the model, checks all its weights, and compiles its signatures. Throws
/// Error if it should not be served.
std::shared_ptr<Version> loadVersion(int64_t number,
                                     const std::filesystem::path &path,
                                     const Options &options);

} // namespace statelift::serve
