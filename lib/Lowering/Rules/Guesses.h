// Some sizes must be static in compiled code, but are known only when it runs.
// The code is compiled for a guess of each, and checks that guess.
// Dialect/Statelift/Guess.h says how such a check is marked.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// Returns a guess of `size`, an int64 scalar that depends on both ends of a
/// window. `likely` is its value where the window meets no edge. `axis`
/// distinguishes it from the node's other sizes, and `what` names it in errors.
Size guessSize(Node &n, int64_t axis, const Expr &size,
               std::optional<Size> likely, StringRef what);

/// Returns a capacity for a list that so far has at most `maxLength` items, and
/// must now hold `needed`, an int64 scalar.
Size guessCapacity(Node &n, const Expr &needed, Size maxLength);

/// Guesses that a value has the shape that the code assumes. The boolean scalar
/// `isRight` says whether it has, and `otherwise` is the message if not.
void guessShape(Node &n, const Expr &isRight, StringRef otherwise);

/// Guesses that a loop ends within the trip count for which the window at
/// `where` was compiled. The boolean scalar `endsInTime` says whether it does.
void guessTrips(const Expr &endsInTime, const Guess &guess, Location where);

/// Call this when lowering `function` has failed with `error`. If a wrong guess
/// in the function may be the cause, it throws NotStatic for the op that made
/// the guess. Otherwise it returns.
void blameGuesses(Operation *function, const Error &error);

} // namespace statelift::lowering
