// The innermost loops of a depthwise convolution. A tile is a few adjacent
// pixels, which share each load of an input or a weight. Lanes run along the
// channels.
#pragma once

#include "Exec/Kernels/Epilogue.h"
#include "Exec/Kernels/Window.h"

namespace statelift::exec {

/// Some adjacent pixels of the result, for a range of channels.
struct DepthwiseRow {
  const Window &window;
  int64_t pixels;
  /// The number of channels in a pixel of any operand.
  int64_t channels;
  int64_t firstChannel, endChannel;
  /// The address of each input pixel that is read, with `inputsPerRow` for each
  /// row of the filter. Padding is the address of zeros, so that the edges need
  /// no code of their own.
  const float *const *inputs;
  int64_t inputsPerRow;
  const float *filter;
  /// It starts at channel 0 of the first pixel.
  Destination<float> to;
};

/// Whether there is a kernel for a filter of that width and stride.
constexpr bool hasDepthwiseRow(int64_t taps, int64_t stride) {
  return (taps == 3 || taps == 5 || taps == 7) && stride <= 2;
}

void runDepthwiseRow(const DepthwiseRow &row);

} // namespace statelift::exec
