// What the compiler and running code must both know of run-time checks.
#pragma once

#include "statelift/Tensor.h"

namespace statelift {

/// A size that code was compiled for, and that a check verifies in each call.
/// If that check fails, the code does not fit the call, and the program is not
/// at fault.
struct Guess {
  enum class Basis : uint8_t {
    /// The size that one call's arguments gave. Other calls get other code.
    Sample,
    /// The size that a window has unless it meets an edge.
    Window,
    /// The most items that a list is expected to have.
    Capacity,
    /// The most iterations for which a loop's windows have been compiled.
    Trips,
    /// That a list or an optional holds the shapes that it is read as having.
    Layout,
  };
  /// The id of the op that needs the size, and which of its sizes that is.
  using Site = std::pair<int64_t, int64_t>;

  Basis basis;
  Site site;
  int64_t size;
};

/// Returns the error text of a failed check: `message`, with each `{}` replaced
/// by the next of the scalar `witnesses`, or by `?` if that is a null tensor.
std::string checkFailure(std::string_view message,
                         std::span<const Tensor> witnesses);

} // namespace statelift
