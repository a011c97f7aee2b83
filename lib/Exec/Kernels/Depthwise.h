#pragma once

#include "Exec/Kernels/Contraction.h"
#include "Exec/Kernels/Window.h"

namespace statelift::exec {

/// A depthwise convolution in float32, with the contractions that feed it and
/// read it. What passes between them stays in the cache, a band at a time.
///
/// Its operands are those of each stage in turn, less what the stage before
/// gives. The convolution's own are its input, its filter and its epilogue's.
struct Depthwise {
  /// A contraction of one matrix, whose rows are the pixels.
  struct Stage {
    Contraction contraction;
    size_t numOperands;
  };

  /// `hasDepthwiseRow` must hold for it.
  Window window;
  Epilogue epilogue;
  /// Computes the input.
  std::optional<Stage> expansion;
  /// Takes the result as its left operand.
  std::optional<Stage> projection;
};

std::unique_ptr<LibraryKernel> makeKernel(const Depthwise &depthwise);

} // namespace statelift::exec
