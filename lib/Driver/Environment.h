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
  /// As in engine::CompileOptions.
  bool allowsBFloat16 = false;
  /// How many of a cluster's first codes may get kernels that are specialized
  /// to their sizes. That is the very first, and those that have no open size.
  int64_t specializedShapes = 3;
  /// Has every size of every input be open, and first tries code that was
  /// compiled for other sizes. It tests that the formulas hold for all sizes.
  bool testsOpenSizes = false;
  /// Has each compile write a line to standard error.
  bool logsCompiles = false;
  /// Whether host loops get chains, and so may overlap their trips.
  bool chains = true;

  /// The text of each program that a tf._TPUCompileMlir holds, by its key.
  StringMap<std::string> devicePrograms;
  std::mutex deviceProgramsMutex;
};

} // namespace statelift
