#pragma once

#include "Exec/Kernels/Epilogue.h"
#include "Exec/Kernels/Window.h"

namespace statelift::exec {

/// A convolution in float32 with a 3x3 filter and a stride of one, by
/// Winograd's method. Its operands are the parts of its input, its filter, and
/// those of its epilogue.
struct Winograd {
  Window window;
  /// The input is the concatenation of parts with this many channels each.
  std::vector<int64_t> partChannels;
  Epilogue epilogue;
};

std::unique_ptr<LibraryKernel> makeKernel(const Winograd &winograd);

} // namespace statelift::exec
