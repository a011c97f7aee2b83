// Turns a plan's steps into the instructions of a listing.
#pragma once

#include "Engine/Codegen/Routine.h"

namespace statelift::engine {

struct Assembly {
  /// It is complete but for its routines.
  exec::Listing listing;
  /// The routines that the listing needs, in its order. No two are equal. They
  /// refer to the plan, but not to the IR.
  std::vector<Routine> routines;
};

/// It must be called in the SizeSpace of the plan. `sharesKernels` and
/// `profile` are as in CompileOptions.
Assembly assemble(const Plan &plan, int64_t vectorBytes,
                  bool sharesKernels = false, Profile *profile = nullptr);

} // namespace statelift::engine
