#pragma once

#include "Host/Executor.h"
#include "State/Call.h"

namespace statelift {

/// What the compiled code of all a model's signatures shares.
struct Environment {
  Schema schema;
  CallMemory memory;
  /// Its `threads` bound compiling and the engine's kernels too.
  executor::Options options;
  /// How many shapes of each cluster get kernels that are specialized to their
  /// sizes. Later shapes share kernels that take their sizes as they run.
  int64_t specializedShapes = 3;
  /// Whether host loops get chains, and so may overlap their trips.
  bool chains = true;

  /// The text of each program that a tf._TPUCompileMlir holds, by its key.
  StringMap<std::string> devicePrograms;
  std::mutex deviceProgramsMutex;
};

} // namespace statelift
