#pragma once

#include "Exec/Image.h"

namespace statelift::native {

/// The runtime chooses among its kernels when it runs, so a linker would keep
/// them all. Returns a part of the C++ name of each function that no listing of
/// the image can reach, in which one `*` may stand for anything. If a kernel is
/// renamed, it is only kept needlessly.
std::vector<std::string> unusedKernels(const exec::Image &image);

} // namespace statelift::native
