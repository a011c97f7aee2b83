// A guess is a statelift.check of a size that the code was compiled for. If it
// fails, the code is wrong and the program is not.
#pragma once

#include "Dialect/Statelift/OpIds.h"

#include <optional>

namespace statelift {

struct Guess {
  enum class Basis : uint8_t {
    /// The size that one call's arguments gave. Other calls get other code.
    Sample,
    /// The size that a window has unless it meets an edge.
    Window,
    /// The most items that a list is expected to have.
    Capacity,
    /// The most trips for which a loop's windows have been compiled.
    Trips,
    /// That a list or an optional holds the shapes that it is read as having.
    Layout,
  };
  /// The op that needs the size, and which of its sizes that is.
  using Site = std::pair<OpId, int64_t>;

  Basis basis;
  Site site;
  int64_t size;
};

/// The check's first witness must be the true size, as an int64.
void markAsGuess(Operation *check, const Guess &guess);
/// Nothing, unless `op` is a check that has been so marked.
std::optional<Guess> guessOf(Operation *op);

} // namespace statelift
