#pragma once

#include "Driver/Compiler.h"

namespace statelift {

/// Returns what a normalized module may change, from the analysis of its side
/// effects.
Footprint footprintOf(ModuleOp module, const Variables &variables);

} // namespace statelift
