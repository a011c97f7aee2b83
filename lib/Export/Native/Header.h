// The files through which a project uses a library.
#pragma once

#include "Export/Native/Interface.h"

namespace statelift::native {

/// Returns the C99 header. Whatever a model's names are, they stay in comments.
std::string headerOf(const Interface &interface);

/// Returns the CMake file that defines the target NAME::NAME.
std::string cmakeFileOf(const std::string &name, const std::string &archive);

} // namespace statelift::native
