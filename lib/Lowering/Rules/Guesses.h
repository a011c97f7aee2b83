// Sizes that compiled code needs as numbers, and that only a call can tell for
// sure. Each is compiled for a guess, which the code checks.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// A number for `size`, an int64 scalar that depends on both ends of a window.
/// `likely` is its value away from any edge, `axis` tells it from the node's
/// other sizes, and `what` names it in errors.
int64_t guessSize(Node &n, int64_t axis, const Expr &size,
                  std::optional<int64_t> likely, StringRef what);

/// Room for the `needed` items, an int64 scalar, in a list that has at most
/// `maxLength` so far.
int64_t guessCapacity(Node &n, const Expr &needed, int64_t maxLength);

/// Guesses that a value has the shape that the code gives it, which a boolean
/// scalar says. `otherwise` is what is the case if it has not.
void guessShape(Node &n, const Expr &isRight, StringRef otherwise);

/// Guesses that a loop `endsInTime` for the window that is taken `where`.
void guessTrips(const Expr &endsInTime, const Guess &guess, Location where);

/// Called when `function` cannot be finished for `error`. If that may be the
/// fault of a guess within it, throws NotStatic for the op that made the guess.
void blameGuesses(Operation *function, const Error &error);

} // namespace statelift::lowering
