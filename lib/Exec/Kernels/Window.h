#pragma once

#include <cstdint>

namespace statelift::exec {

/// How a filter slides over dense images whose channels are last.
struct Window {
  struct Extent {
    /// Returns the first input position that `position` of the output reads.
    int64_t firstInputOf(int64_t position) const {
      return position * stride - low;
    }
    /// Returns how many input positions `count` adjacent outputs read.
    int64_t inputsFor(int64_t count) const {
      return (count - 1) * stride + taps;
    }
    bool hasInput(int64_t position) const {
      return 0 <= position && position < input;
    }

    int64_t input, output, taps, stride;
    /// The zeros before the input. As many follow it as the output needs.
    int64_t low;
  };

  int64_t images;
  Extent y, x;
};

} // namespace statelift::exec
