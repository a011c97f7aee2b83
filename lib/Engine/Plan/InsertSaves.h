// Steps that save what a write to a variable is about to destroy.
#pragma once

#include "Engine/Plan/Lifetimes.h"

namespace statelift::engine {

/// Puts a save before each write to an argument's buffer that comes before
/// `end`. The buffers must have been assigned.
void insertSaves(Plan &plan, const Lifetimes &lifetimes, Time end);

} // namespace statelift::engine
