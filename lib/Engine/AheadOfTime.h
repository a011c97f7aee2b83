// Compiling for a process that has no compiler.
#pragma once

#include "Engine/Codegen/Processor.h"
#include "Engine/Compilation.h"
#include "Exec/Listing.h"

namespace statelift::engine {

struct ObjectCode {
  /// Its routines are null.
  exec::Listing listing;
  /// The symbol of a routine is this, and then its index.
  std::string routinePrefix;
  /// The object files that define them.
  std::vector<std::string> objects;
};

/// Plans a function once, as a Compilation does, and returns its code for each
/// processor. All symbols begin with `prefix`. Throws Error.
std::vector<ObjectCode> compileAheadOfTime(func::FuncOp function,
                                           const CompileOptions &options,
                                           ArrayRef<Processor> processors,
                                           StringRef prefix);

} // namespace statelift::engine
