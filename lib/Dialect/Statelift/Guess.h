// A guess is a statelift.check of a size that the code was compiled for. If it
// fails, the code is wrong and the program is not.
#pragma once

#include "Base/Checks.h"
#include "Dialect/Statelift/OpIds.h"

#include <optional>

namespace statelift {

/// The check's first witness must be the true size, as an int64.
void markAsGuess(Operation *check, const Guess &guess);
/// Nothing, unless `op` is a check that has been so marked.
std::optional<Guess> guessOf(Operation *op);

} // namespace statelift
