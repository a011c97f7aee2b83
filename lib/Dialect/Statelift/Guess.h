// A guess is a statelift.check that a size is the one that the code was
// compiled for. Its failure is not an error in the program: it means that other
// code is needed.
#pragma once

#include "Base/Checks.h"
#include "Dialect/Statelift/OpIds.h"

#include <optional>

namespace statelift {

/// Marks `check` as a guess. Its first witness must be the true size, as an
/// int64.
void markAsGuess(Operation *check, const Guess &guess);
/// Returns an empty optional unless `op` is a check that markAsGuess has
/// marked.
std::optional<Guess> guessOf(Operation *op);

} // namespace statelift
