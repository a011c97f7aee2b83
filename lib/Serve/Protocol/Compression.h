#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>

namespace statelift::serve {

/// Unpacks data in gzip's or zlib's format. A few bytes can stand for very
/// many, so `admit` is given the size so far after each piece, and throws to
/// stop. Throws Error if the data is damaged.
std::string decompress(std::string_view packed,
                       llvm::function_ref<void(uint64_t)> admit);

} // namespace statelift::serve
