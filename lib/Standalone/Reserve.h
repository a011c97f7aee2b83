#pragma once

#include "Exec/Image.h"

namespace statelift::standalone {

/// The sizes of a library's heaps. They are generous, since only address space
/// is spent on what calls do not use.
struct Reserve {
  size_t shared;
  size_t ofEachHandle;
};

/// It reads the first code of each variant.
Reserve reserveFor(const exec::Image &image);

} // namespace statelift::standalone
